"""Figures of joints over time, and of searches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from argusjax._extras import need
from argusjax._names import matching
from argusjax._scene import checks
from argusjax._view.traces import QUANTITIES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_JOINTS = 32
# These options keep matplotlib from reading users' names as formulas.
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_UNITS = {"revolute": ("rad", "rad/s", "N·m"), "prismatic": ("m", "m/s", "N")}
_READ, _DIRECT = {"color": "#2a6fbb"}, {"color": "#2f9e6e"}
_TARGET, _LIMIT = {"color": "#e8871e", "linestyle": "--"}, {"color": "#c0392b", "linestyle": ":"}


def joint_figure(
    times: np.ndarray,
    bands: np.ndarray,
    kinds: Mapping[str, str],
    joints: str | Sequence[str] | None,
    worlds: str,
) -> Figure:
    """Plot a row for each joint, from `(frames, quantities, joints, quantiles)` values."""
    names = [joints] if isinstance(joints, str) else kinds if joints is None else joints
    names = matching("revolute or prismatic joint", checks.names("joints", names), kinds)
    if not 1 <= len(names) <= MAX_JOINTS:
        raise ValueError(
            f"there are {len(names)} joints to plot; name 1 to {MAX_JOINTS} that are revolute "
            "or prismatic"
        )
    figure, rows = _figure(len(names), 3)
    for name, row in zip(names, rows, strict=True):
        series = bands[:, :, list(kinds).index(name)].swapaxes(0, 1)
        _joint_row(row, times, dict(zip(QUANTITIES, series, strict=True)))
        for axes, title, unit in zip(
            row, ("position", "velocity", "force"), _UNITS[kinds[name]], strict=True
        ):
            axes.set_title(f"{name}: {title}", loc="left", fontsize="medium", **_LITERAL)
            axes.set_ylabel(unit)
    for axes in rows[-1]:
        axes.set_xlabel("time, s")
    spreads = bool((bands[..., -1] > bands[..., 0]).any())
    figure.suptitle(worlds + ": median, middle half and range" * spreads, fontsize="medium")
    _legend(figure)
    return figure


def search_figure(
    history: np.ndarray, losses: np.ndarray, values: Mapping[str, np.ndarray], loss: str
) -> Figure:
    """Plot the loss and each parameter by iteration, from `(iterations, starts, ...)` arrays."""
    columns = min(3, 1 + len(values))
    figure, rows = _figure(-(-(1 + len(values)) // columns), columns)
    iterations = np.arange(1, len(history) + 1)
    losses = np.where(np.isfinite(losses), losses, np.nan)
    winner = np.nanargmin(losses) % losses.shape[1]
    for axes, (name, tried) in zip(rows.flat, [(loss, losses), *values.items()], strict=False):
        lines = tried.reshape(len(tried), -1)
        axes.plot(iterations, lines, ".-", color="0.75", label=["other starts"] * lines.shape[1])
        for line in tried[:, winner].reshape(len(tried), -1).T:
            axes.plot(iterations, line, ".-", label="best start", **_READ)
        axes.set_title(name, loc="left", fontsize="medium", **_LITERAL)
        axes.set_xlabel("iteration")
        axes.locator_params(axis="x", integer=True)
        if 0 < 20 * np.nanmin(tried) < np.nanmax(tried):
            axes.set_yscale("log")
    rows[0, 0].step(iterations, history, where="post", label="least so far", **_TARGET)
    for axes in rows.flat[1 + len(values) :]:
        axes.remove()
    _legend(figure)
    return figure


def _joint_row(row: Sequence[Any], times: np.ndarray, series: dict[str, np.ndarray]) -> None:
    def draw(axes: Any, band: np.ndarray, label: str, style: dict[str, str]) -> None:
        if np.isnan(band).all():
            return
        middle = band.shape[1] // 2
        axes.plot(times, band[:, middle], label=label, marker="o" * (len(times) == 1), **style)
        if style not in (_TARGET, _LIMIT):
            for k in range(middle):
                axes.fill_between(times, band[:, k], band[:, -1 - k], alpha=0.17, lw=0, **style)
        elif (band[:, 0] < band[:, -1]).any():
            # These are drawn as lines, because more bands would obscure the reading's band.
            axes.plot(times, band[:, [0, -1]], lw=0.7, **style)

    def limit(axes: Any, *bands: np.ndarray) -> None:
        """Draw limits. Distant ones stay out of view, since they would flatten the curves."""
        low, high = axes.get_ylim()
        for band in bands:
            draw(axes, band, "limit", _LIMIT)
        values = np.ravel(bands)
        near = [low, high, *values[abs(values - (low + high) / 2) < 3 * (high - low)]]
        axes.set_ylim(
            min(low, min(near) - np.ptp(near) / 25), max(high, max(near) + np.ptp(near) / 25)
        )

    position, velocity, force = row
    draw(position, series["position"], "reading", _READ)
    draw(position, series["target"], "target", _TARGET)
    limit(position, series["low"], series["high"])
    draw(velocity, series["velocity"], "reading", _READ)
    draw(velocity, series["target velocity"], "target", _TARGET)
    draw(force, series["motor force"], "reading", _READ)
    if np.nan_to_num(series["direct force"]).any():
        draw(force, series["direct force"], "direct force", _DIRECT)
    limit(force, series["max force"], -series["max force"])
    if not force.lines:
        force.text(0.5, 0.5, "no motor", ha="center", color="0.5", transform=force.transAxes)


def _figure(rows: int, columns: int) -> tuple[Figure, np.ndarray]:
    pyplot = need("matplotlib.pyplot", "view", "a plot")
    size = (3.4 * columns, 0.9 + 2.1 * rows)
    figure, axes = pyplot.subplots(
        rows, columns, figsize=size, sharex=True, squeeze=False, layout="constrained"
    )
    if "inline" in pyplot.get_backend():
        # A notebook shows the figures still open after a cell, and would show a returned one twice.
        figure._repr_html_ = partial(pyplot.close, figure)
    for each in axes.flat:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _legend(figure: Figure) -> None:
    labelled = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    if lines := {label: line for pairs in labelled for line, label in pairs}:
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=4, frameon=False)
