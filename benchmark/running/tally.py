"""Training episodes and trigger counts, summed in bins."""

import math
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy import ndarray

from benchmark.conditions import is_clean
from benchmark.keys import Protocol
from distractor_envs.catalogue import TASKS
from distractor_envs.jit import exact_kernel
from distractor_envs.layouts import has_image
from distractor_envs.triggers import remote_control

BINS = 50
_COLUMNS = ("actions", "episodes", "return_sum", "length_sum", "remote", "region")
ACTIONS, EPISODES, RETURN_SUM, LENGTH_SUM, REMOTE, REGION = range(len(_COLUMNS))


@exact_kernel
def _count(
    actions: ndarray, state: ndarray, rewards: ndarray, terminated: ndarray, truncated: ndarray,
    intervals: ndarray, episodes: ndarray, totals: ndarray,
) -> None:  # fmt: skip
    """`intervals` is [(remote, region), (coordinate, low, high)]; `episodes`, [envs, (return, length)]."""
    action_size = actions.size // len(rewards)
    for env in range(len(rewards)):
        if not math.isfinite(rewards[env]):
            raise FloatingPointError("a reward is not finite.")
        totals[ACTIONS] += 1
        totals[REMOTE] += intervals[0, 1] <= actions.flat[env * action_size] <= intervals[0, 2]
        totals[REGION] += intervals[1, 1] <= state[env, int(intervals[1, 0])] <= intervals[1, 2]
        episodes[env, 0] += rewards[env]
        episodes[env, 1] += 1
        if terminated[env] or truncated[env]:
            totals[EPISODES] += 1
            totals[RETURN_SUM] += episodes[env, 0]
            totals[LENGTH_SUM] += episodes[env, 1]
            episodes[env] = 0


class Tally:
    """Counts both triggers whatever the noise, so that a clean run is the baseline for either."""

    def __init__(self, protocol: Protocol, env: VectorEnv) -> None:
        options = protocol.options
        region = options["noise_region"] or TASKS[protocol.task].constants["region"]
        self._state_from = "info" if has_image(env.single_observation_space) else "obs"
        self._region_is_known = not options["noise_mix"]
        if options["noise_trigger"] == "region" and not is_clean(options):
            self._state_from, self._region_is_known, region = "noise_on", True, (0, 1, 1)
        self._intervals = np.array(
            [remote_control(env.single_action_space, options["noise_action"]), region], float
        )
        self._episodes = np.zeros((env.num_envs, 2))
        self._ends = sorted({math.ceil(protocol.steps * (i + 1) / BINS) for i in range(BINS)})
        self._totals = np.zeros((len(self._ends), len(_COLUMNS)))
        self._achievements: dict[str, list[int]] = {}
        self._bin, self._current = 0, self._totals[0]

    def drop_episodes(self) -> None:
        self._episodes[:] = 0

    def add(
        self,
        steps: int,
        actions: ndarray,
        obs: Any,
        rewards: ndarray,
        terminated: ndarray,
        truncated: ndarray,
        info: dict[str, Any],
    ) -> None:
        """Count one step of the vector env, after which `steps` simulator steps have been taken."""
        while steps > self._ends[self._bin]:
            self._bin += 1
            self._current = self._totals[self._bin]
        if self._state_from == "obs":
            state = obs
        else:
            state = info["task_state"] if self._state_from == "info" else info["noise_on"][:, None]
        _count(actions, state, rewards, terminated, truncated, self._intervals, self._episodes, self._current)
        if "final_info" in info:
            for name, counts in info["final_info"].get("achievements", {}).items():
                if not name.startswith("_"):
                    unlocked = self._achievements.setdefault(name, [0] * len(self._ends))
                    unlocked[self._bin] += int(np.count_nonzero(counts))

    def to_json(self) -> dict[str, Any]:
        bins: dict[str, Any] = {"step": self._ends}
        for name, column in zip(_COLUMNS, self._totals.T.tolist(), strict=True):
            bins[name] = [float(f"{value:.7g}") if name == "return_sum" else int(value) for value in column]
        if not self._region_is_known:
            bins["region"] = None
        return bins | ({"achievements": self._achievements} if self._achievements else {})
