"""PPO with an optional exploration bonus: one loop, on compiled kernels or on Stable-Baselines3's code."""
