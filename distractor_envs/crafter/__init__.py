"""Crafter, made repeatable and quicker. Its rules, worlds and frames stay as they are."""

from distractor_envs.crafter.env import CrafterEnv

__all__ = ["CrafterEnv"]
