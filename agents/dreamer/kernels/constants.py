"""The numbers of DreamerV3 that are compiled into the kernels. They lie here so that an edit recompiles."""

LATENTS = 32
BINS = 255
UNIFORM_MIX = 0.01
NORM_EPSILON = 1e-4
