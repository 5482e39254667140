"""Scores against rows and against degree, and coefficients against the penalty."""

from typing import Any

import numpy as np

from fitline.core.types import Array
from fitline.selection.learning import SCORINGS, Scores
from fitline.views.plots.style import BLUE, GREEN, GREY, ORANGE, legend, start
from fitline.views.text import printable

_MOST_NAMED = 7  # the eighth of Matplotlib's colours is grey


def learning(curve: Scores, ax: Any = None) -> Any:
    title = f"Degree {curve.degree}" if curve.degree else ""
    ax = start(ax, "training rows", SCORINGS[curve.scoring], title)
    train, test = curve.train_scores, curve.test_scores
    _lines(
        ax, curve.train_sizes, train.mean(axis=1), test.mean(axis=1), train.std(axis=1), test.std(axis=1), curve.scoring
    )
    return ax


def by_degree(
    degrees: Array,
    train: Array,
    test: Array,
    spread: Array,
    chosen: int | None,
    ax: Any = None,
    adaptive: float | None = None,
) -> Any:
    """`adaptive` is the held-out score of that model, which was chosen if no degree was."""
    ax = start(ax, "degree", "R²")
    if chosen:
        ax.axvline(chosen, color=GREY, linestyle=":", label="this model")
    if adaptive is not None:
        ax.axhline(adaptive, color=GREEN, linestyle="--", label="adaptive, held out")
    _lines(ax, degrees, train, test, 0 * spread, spread, "r2")
    if adaptive is not None:
        bottom, top = ax.get_ylim()
        ax.set_ylim(bottom, max(top, adaptive + 0.08 * (adaptive - bottom)))
    ax.set_xticks(degrees)
    return ax


def lasso_path(alphas: Array, effects: Array, names: list[str], chosen: float, ax: Any = None) -> Any:
    """`effects` is terms × falling alphas. The strongest at the chosen alpha are named."""
    ax = start(ax, "penalty (alpha), falling", "coefficient × standard deviation of its term")
    at_chosen = abs(effects[:, np.argmin(abs(alphas - chosen))])
    named = [term for term in np.argsort(-at_chosen)[:_MOST_NAMED] if at_chosen[term]]
    ax.plot(alphas, np.delete(effects, named, axis=0).T, color=GREY, alpha=0.35, linewidth=0.7)
    for term in named:
        ax.plot(alphas, effects[term], label=printable(names[term], 30).lstrip("_"))
    ax.axvline(chosen, color="black", linestyle=":", label="this model")
    ax.set_xscale("log")
    ax.invert_xaxis()
    legend(ax, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    return ax


def _lines(ax: Any, x: Array, train: Array, test: Array, train_spread: Array, test_spread: Array, scoring: str) -> None:
    """Two lines with bands. A score too bad to share their scale is marked at its edge, with its value."""
    sign = -1 if scoring == "mse" else 1  # so that higher is better
    means, spreads = sign * np.array([train, test]), np.array([train_spread, test_spread])
    known = means[np.isfinite(means)]
    if not len(known):
        ax.text(0.5, 0.5, "too few rows to score", ha="center", transform=ax.transAxes)
        return
    floor = -0.25 if scoring == "r2" else 8 * min(np.nanmax(means[1]), np.nanmin(means[0]))
    if not (known >= floor).any():
        floor = known.min()
    on = means >= floor
    top = min((means + spreads)[on].max(), 1 if scoring == "r2" else 0)
    bottom = max((means - spreads)[on].min(), floor) if on[1].any() else floor
    margin = 0.08 * (top - bottom) or 0.05
    edge = bottom - margin
    for mean, spread, shown, label, colour in zip(
        means, spreads, on, ("training", "held out"), (BLUE, ORANGE), strict=True
    ):
        ax.plot(x, sign * mean, "o-", color=colour, markersize=4, label=label)
        ax.fill_between(
            x, sign * (mean - spread), sign * (mean + spread), where=shown, color=colour, alpha=0.15, linewidth=0
        )
        if (off := mean < floor).any():
            marker = "v" if sign > 0 else "^"
            ax.plot(x[off], np.full(off.sum(), sign * edge), marker, color=colour, clip_on=False, label="off the scale")
            for at, value in zip(x[off], sign * mean[off], strict=True):
                text = f"{value:.3g}" if abs(value) < 1e3 else f"{value:.0e}"
                box = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.8}
                place = {"xytext": (0, 11 * sign), "textcoords": "offset points", "ha": "center", "va": "center"}
                ax.annotate(text, (at, sign * edge), color=colour, fontsize="small", bbox=box, **place)
    ax.set_ylim(sorted([sign * (edge - margin / 2), sign * (top + margin)]))
    ax.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])
    ax.margins(x=0.08)
    legend(ax)
