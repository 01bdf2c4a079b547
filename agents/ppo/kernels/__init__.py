"""Numba kernels for SB3's MLP policy, from matrix tiles up to a whole epoch of PPO."""
