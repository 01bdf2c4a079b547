"""Playing envs, and comparing what they give."""

import copy
import ctypes.util
import os

import numpy as np
import pytest


def require_opengl():
    if not ctypes.util.find_library("EGL") and os.environ.get("CI") != "true":
        pytest.skip("rendering DeepMind Control needs libegl1")


def random_actions(space, count, seed=0):
    space = copy.deepcopy(space)
    space.seed(seed)
    return [space.sample() for _ in range(count)]


def play(env, actions, seed=0, reset_every=None):
    """(obs, reward, terminated, truncated, info) for every step, and with no reward for every reset."""
    obs, info = env.reset(seed=seed)
    steps = [(obs, None, False, False, info)]
    for count, action in enumerate(actions, 1):
        steps.append(env.step(action))
        if steps[-1][2] or steps[-1][3] or (reset_every and count % reset_every == 0):
            obs, info = env.reset()
            steps.append((obs, None, False, False, info))
    return steps


def assert_same(left, right, tolerance=0.0):
    if isinstance(left, dict):
        assert left.keys() == right.keys()
        for key in left:
            assert_same(left[key], right[key], tolerance)
    elif isinstance(left, list | tuple) or getattr(left, "dtype", None) == object:  # noqa: E721
        assert len(left) == len(right)
        for one, other in zip(left, right, strict=True):
            assert_same(one, other, tolerance)
    elif isinstance(left, np.ndarray):
        assert (left.shape, left.dtype) == (right.shape, right.dtype)
        if not np.array_equal(left, right):
            np.testing.assert_allclose(left, right, rtol=tolerance, atol=tolerance)
    else:
        assert left == right
