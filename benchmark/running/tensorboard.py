"""Runs as TensorBoard logs."""

import statistics
from pathlib import Path

from benchmark.records import Evaluation, Run


def require_tensorboard() -> None:
    try:
        import tensorboard  # noqa: F401
    except ModuleNotFoundError as error:
        raise ValueError(
            '--tensorboard needs an extra. In the checkout: pip install ".[tensorboard]"'
        ) from error


class Curves:
    """One run's evaluations as they come, and its training curves at the end."""

    def __init__(self, folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(folder, purge_step=0)
        self._written = 0

    def add(self, evaluations: list[Evaluation]) -> None:
        for one in evaluations[self._written :]:
            for name, value in {"eval/return": statistics.fmean(one.returns), **one.diagnostics}.items():
                self._writer.add_scalar(name, value, one.step)
            self._writer.flush()
        self._written = max(self._written, len(evaluations))

    def finish(self, run: Run) -> None:
        self.add(run.evaluations)
        bins = run.training
        ratios = {
            "train/return": ("return_sum", "episodes"),
            "train/remote_share": ("remote", "actions"),
            "train/region_share": ("region", "actions"),
        }
        for name, (top, bottom) in ratios.items():
            for index, total in enumerate(bins.get(top) or []):
                if bins[bottom][index]:
                    self._writer.add_scalar(name, total / bins[bottom][index], bins["step"][index])
        self._writer.close()
