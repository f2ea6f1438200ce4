"""The plots, as SVG images. Legends are HTML, so no label ever passes through matplotlib."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle

from fsl.report.projection import BACKGROUND, Projection
from fsl.report.roc import Roc

# Okabe and Ito's colours. Shapes repeat at another period, so 42 types all look different.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
_SHAPES = "s^DvPX"
_INK, _GREY = "#1c2430", "#b4bac3"
_STYLE = {
    "axes.edgecolor": _GREY,
    "font.size": 9,
    "svg.hashsalt": "fsl",  # the same run gives the same bytes
}


class Symbol(NamedTuple):
    colour: str
    shape: str

    @property
    def polygon(self) -> str:
        """The shape as the points of an SVG polygon, about one unit across."""
        marker = MarkerStyle(self.shape)
        points = marker.get_path().transformed(marker.get_transform()).to_polygons()[0]
        return " ".join(f"{x:.2f},{-y:.2f}" for x, y in np.asarray(points))


class Plot(NamedTuple):
    source: str
    """A data URL."""
    legend: list[tuple[Symbol, str]]


_BACKGROUND = Symbol(_GREY, "8")


def roc_plot(roc: Roc) -> Plot:
    with _axes() as axes:
        axes.plot([0, 1], [0, 1], color=_GREY, linewidth=1, linestyle="--")
        alpha = float(np.clip(12 / max(len(roc.tasks), 1), 0.12, 0.6))
        lines = [task.points for task in roc.tasks]
        axes.add_collection(LineCollection(lines, colors=_COLOURS[0], linewidths=0.6, alpha=alpha))
        axes.plot(*roc.pooled.points.T, color=_INK, linewidth=2.2)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.set(xlabel="False positive rate", ylabel="True positive rate")
        return Plot(_source(axes), [])


def in_task_plot(projection: Projection) -> Plot:
    symbol = Symbol(_COLOURS[0], "8")
    with _map(projection) as axes:
        _scatter(axes, projection.words[projection.classes != BACKGROUND], symbol)
        return Plot(_source(axes), [(symbol, "in-task"), (_BACKGROUND, "background")])


def type_plot(projection: Projection) -> Plot:
    legend = []
    with _map(projection) as axes:
        for index, label in enumerate(projection.episode.labels):
            symbol = Symbol(_COLOURS[index % len(_COLOURS)], _SHAPES[index % len(_SHAPES)])
            legend.append((symbol, label))
            _scatter(axes, projection.words[projection.classes == index], symbol)
            if (point := projection.prototypes.get(index)) is not None:
                # See-through, since it often lies on top of its words.
                fill = (symbol.colour, 0.3)
                axes.plot(*point, symbol.shape, mfc=fill, ms=14, mec=_INK, zorder=3)
        return Plot(_source(axes), legend)


@contextmanager
def _axes() -> Iterator[Axes]:
    # Not pyplot, and not the user's matplotlibrc: either could ask for a display or for LaTeX.
    with matplotlib.style.context(["default", _STYLE]):
        yield Figure(figsize=(3.6, 3.6)).add_subplot()


@contextmanager
def _map(projection: Projection) -> Iterator[Axes]:
    """Axes with the background words, and the same limits for every view of `projection`."""
    with _axes() as axes:
        axes.set(xticks=[], yticks=[])
        axes.update_datalim([*projection.words, *projection.prototypes.values()])
        _scatter(axes, projection.words[projection.classes == BACKGROUND], _BACKGROUND)
        yield axes


def _scatter(axes: Axes, points: np.ndarray, symbol: Symbol) -> None:
    size = 4 if symbol == _BACKGROUND else 6
    axes.plot(*points.T, symbol.shape, color=symbol.colour, ms=size, mec="white", mew=0.3)


def _source(axes: Axes) -> str:
    # Set by hand, since a layout engine would draw the figure twice.
    left, bottom = (0.14, 0.12) if axes.get_xlabel() else (0.01, 0.01)
    axes.set_position((left, bottom, 0.99 - left, 0.99 - bottom))
    svg = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
