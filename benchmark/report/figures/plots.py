"""The three kinds of panel, each from plain estimates."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from benchmark.report.statistics import Estimate
from benchmark.report.wording import printable

Style = dict[str, Any]
# Okabe and Ito's palette, with Tol's wine for its faint yellow. Markers and dashes repeat the distinction.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255")
_MARKERS = "osD^vPX"
_DASHES = ("-", "--", ":", "-.")
MARKERS_ON_A_LINE = 8


def style(index: int) -> Style:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index // len(_COLOURS) % len(_DASHES)],
    }


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width)


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    estimates: Sequence[Estimate]

    @property
    def values(self) -> np.ndarray:
        return np.array([estimate.value for estimate in self.estimates])

    @property
    def margins(self) -> np.ndarray:
        """NaN, which draws nothing, where there is no interval."""
        return np.array([estimate.margin for estimate in self.estimates], float)


@dataclass(frozen=True)
class Panel:
    title: str
    series: list[Series]
    x_label: str = ""
    y_label: str = ""
    task: str = ""
    """Empty if it is about all of a board's tasks."""
    reference: float | None = None
    """Where to draw a line of no effect."""
    has_legend = True

    @property
    def inches_high(self) -> float:
        return 2.7

    def draw(self, axes: Axes, styles: dict[str, Style]) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Curves(Panel):
    """Bands are one standard error: with three seeds, 95% bands fill the panel and hide each other."""

    stepped: bool = False

    def draw(self, axes: Axes, styles: dict[str, Style]) -> None:
        drawstyle, step = ("steps-post", "post") if self.stepped else ("default", None)
        for index, one in enumerate(self.series):
            look, every = styles[one.label], max(1, len(one.x) // MARKERS_ON_A_LINE)
            axes.plot(one.x, one.values, markevery=(index % every, every), drawstyle=drawstyle, **look)
            errors = np.array([estimate.error for estimate in one.estimates], float)
            band: Style = {"color": look["color"], "alpha": 0.15, "linewidth": 0, "step": step}
            axes.fill_between(one.x, one.values - errors, one.values + errors, **band)
        if self.reference is not None:
            axes.axhline(self.reference, color="0.4", linewidth=0.8, zorder=1)
        axes.set(xlabel=self.x_label, ylabel=f"{self.y_label} ± s.e.")
        if not self.stepped:
            axes.locator_params(axis="x", nbins=6)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))


@dataclass(frozen=True)
class Sweep(Panel):
    """The x values are drawn evenly spaced, and agents side by side."""

    def draw(self, axes: Axes, styles: dict[str, Style]) -> None:
        ticks = sorted({x for one in self.series for x in one.x})
        for index, one in enumerate(self.series):
            shift = 0.3 * ((index + 0.5) / len(self.series) - 0.5)
            positions = np.searchsorted(ticks, one.x) + shift
            axes.errorbar(positions, one.values, one.margins, elinewidth=0.8, **styles[one.label])
        axes.set_xticks(range(len(ticks)), [f"{tick:g}" for tick in ticks])
        axes.set(xlabel=self.x_label, ylabel=f"{self.y_label}, 95% interval")


@dataclass(frozen=True)
class Intervals(Panel):
    """One estimate for each agent, top to bottom."""

    has_legend = False

    @property
    def _labels(self) -> list[str]:
        return [wrapped(one.label, 20) for one in self.series]

    @property
    def _row_inches(self) -> np.ndarray:
        return np.array([0.25 + 0.15 * label.count("\n") for label in self._labels])

    @property
    def inches_high(self) -> float:
        return 0.8 + self._row_inches.sum()

    def draw(self, axes: Axes, styles: dict[str, Style]) -> None:
        if self.reference is not None:
            axes.axvline(self.reference, color="0.4", linewidth=0.8, zorder=1)
        places = self._row_inches.cumsum() - self._row_inches / 2
        for place, one in zip(places, self.series, strict=True):
            look: Style = styles[one.label] | {"linestyle": "none"}
            axes.errorbar(
                one.values, [place], xerr=one.margins, elinewidth=1.6, capsize=4, markersize=5, **look
            )
        axes.set_yticks(places, self._labels)
        axes.set(xlabel=self.x_label, ylim=(self._row_inches.sum(), 0))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="y", visible=False)


@dataclass(frozen=True)
class Plot:
    """Panels that make one figure."""

    kind: str
    title: str
    subject: str
    panels: list[Panel] = field(default_factory=list)
