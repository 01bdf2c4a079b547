"""Numba kernels for the CPU. `agents.dreamer.ops` defines in torch what each must compute."""
