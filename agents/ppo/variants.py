"""The five built-in bonus agents. They differ from PPO, and from each other, only in the bonus."""

from agents.bonuses.icm import ICMBonus
from agents.bonuses.l2 import L2Bonus
from agents.bonuses.pilot import PILOTBonus
from agents.bonuses.re3 import RE3Bonus
from agents.bonuses.rnd import RNDBonus
from agents.ppo.algorithm import PPO


class PILOT(PPO):
    """PPO that is paid for improvement in its forward model."""

    default_bonus = PILOTBonus


class ICM(PPO):
    """PPO that is paid for its forward model's error in inverse-dynamics features."""

    default_bonus = ICMBonus


class RE3(PPO):
    """PPO that is paid for distance from past states in random features."""

    default_bonus = RE3Bonus


class RND(PPO):
    """PPO that is paid for its error in predicting a random network."""

    default_bonus = RNDBonus


class L2(PPO):
    """PPO that is paid for its forward model's error in observation space."""

    default_bonus = L2Bonus
