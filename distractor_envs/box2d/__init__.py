"""Gymnasium's Box2D tasks, made repeatable and quicker. Their results stay the same, bit for bit."""

import gymnasium as gym

from distractor_envs.box2d.bipedal_walker import BipedalWalker
from distractor_envs.box2d.car_racing import CarRacing
from distractor_envs.box2d.lunar_lander import LunarLander

ADAPTERS: dict[str, type[gym.Env]] = {task.__name__: task for task in (BipedalWalker, CarRacing, LunarLander)}
