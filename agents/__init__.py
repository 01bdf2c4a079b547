"""The built-in agents, and the base classes for your own."""

from agents.bonuses.base import Bonus, Rollout
from agents.contract import Agent, Policy, ResumableAgent
from agents.dreamer.algorithm import Dreamer, GatedDreamer
from agents.ppo.algorithm import PPO
from agents.ppo.variants import ICM, L2, PILOT, RE3, RND

__all__ = [
    "ICM",
    "L2",
    "PILOT",
    "PPO",
    "RE3",
    "RND",
    "Agent",
    "Bonus",
    "Dreamer",
    "GatedDreamer",
    "Policy",
    "ResumableAgent",
    "Rollout",
]
