"""Gymnasium environments with task-irrelevant noise. Importing this package registers their IDs."""

from distractor_envs.catalogue import ENV_IDS, register_all
from distractor_envs.options import NOISE_REVISION, NoiseOptions
from distractor_envs.wrapper import AddNoise

__all__ = ["ENV_IDS", "NOISE_REVISION", "AddNoise", "NoiseOptions"]

register_all()
