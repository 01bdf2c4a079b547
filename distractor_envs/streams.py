"""The random numbers behind the noise. They never touch the task's own generator."""

import math

import numpy as np

from distractor_envs.options import NoiseOptions

DRIFT_AUTOCORRELATION = 0.9
_NOISE_SPAWN_KEY = 0x6E6F6973
_NUMBERS_PER_BLOCK = 16_384
_MOST_ROWS_PER_BLOCK = 1024


def rows_per_block(numbers_per_row: int) -> int:
    """How many steps of noise to draw at once. The values do not depend on it."""
    return max(8, min(_MOST_ROWS_PER_BLOCK, _NUMBERS_PER_BLOCK // max(numbers_per_row, 1)))


class NoiseStream:
    """One env's noise: a row for each observation, whether the trigger shows it or not."""

    def __init__(self, options: NoiseOptions, seed: int | None, task_size: int) -> None:
        self._options = options
        # With the task's size in the key, two stacked wrappers draw different noise from one seed.
        rows_seed, static_seed = np.random.SeedSequence(seed, spawn_key=(_NOISE_SPAWN_KEY, task_size)).spawn(
            2
        )
        self._generator = np.random.default_rng(rows_seed)
        self._static_generator = np.random.default_rng(static_seed)
        if options.noise_kind == "drift":
            # Starting from the stationary distribution keeps the spread constant from the first row.
            self._carry = DRIFT_AUTOCORRELATION * self._generator.standard_normal((1, options.noise_dims))

    def draw(self, count: int) -> np.ndarray:
        """The next rows, float32 [count, noise_dims], with mean 0 and standard deviation noise_scale."""
        shape = (count, self._options.noise_dims)
        if self._options.noise_kind == "uniform":
            rows = self._generator.uniform(-math.sqrt(3), math.sqrt(3), shape)
        else:
            rows = self._generator.standard_normal(shape)
        if self._options.noise_kind == "drift" and rows.size:
            from scipy.signal import lfilter  # Slow to import, and only drift needs it.

            gain = math.sqrt(1 - DRIFT_AUTOCORRELATION**2)
            rows, self._carry = lfilter([gain], [1, -DRIFT_AUTOCORRELATION], rows, axis=0, zi=self._carry)
        return (rows * self._options.noise_scale).astype(np.float32)

    def static(self, shape: tuple[int, ...]) -> np.ndarray:
        """A panel of uniform bytes."""
        return self._static_generator.integers(0, 256, shape, np.uint8)
