"""Draw the columns of two tables over each other."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from lightning_wgants.pictures import COLOURS, render, subplots
from lightning_wgants.readers.fields import Field

_MOST_PANELS, _MOST_BARS, _BINS = 24, 8, 30


def histograms(fields: Sequence[Field], sets: Mapping[str, np.ndarray], title: str | None = None) -> Image.Image:
    """A panel for each of the first columns. `sets` holds the values under names that have `COLOURS`."""
    count = min(len(fields), _MOST_PANELS)
    across = min(count, 4 if count <= 16 else 6)
    figure, panels = subplots(math.ceil(count / across), across, size=(3.0, 2.0))
    for k, axes in enumerate(panels):
        if k >= count:
            axes.set_axis_off()
            continue
        columns = {label: values[:, k] for label, values in sets.items()}
        (_bars if fields[k].levels else _steps)(axes, fields[k], columns)
        blanks = [np.isnan(column).mean() for column in columns.values()]
        note = f"\nblank: {', '.join(f'{share:.0%}' for share in blanks)}" if any(blanks) else ""
        axes.set_title(str(fields[k].name)[:30] + note, fontsize=9, parse_math=False)
        axes.tick_params(labelsize=7)
    handles = [panels[0].fill([], [], color=COLOURS[label], alpha=0.6, label=label)[0] for label in sets]
    figure.legend(handles=handles, loc="outside upper center", ncols=2, frameon=False, title=title)
    return render(figure)


def _bars(axes: Any, field: Field, columns: Mapping[str, np.ndarray]) -> None:
    size = len(field.levels)
    shares = {label: np.bincount(x[x >= 0].astype(int), minlength=size) / len(x) for label, x in columns.items()}
    fractions = list(shares.values())
    first = fractions[0]
    second = fractions[-1]
    changed = np.argsort(-np.square(first - second) / (first + second + 1e-12))[:2]
    shown = np.argsort(-(first + second + 2 * np.isin(np.arange(size), changed)))[:_MOST_BARS]
    shown, height = shown[np.argsort(-(first + second)[shown])], 0.8 / len(shares)
    for k, (label, share) in enumerate(shares.items()):
        axes.barh(np.arange(len(shown)) + k * height, share[shown], height, color=COLOURS[label], alpha=0.6)
    names = [field.levels[k].strip()[:16] for k in shown]
    axes.set_yticks(np.arange(len(shown)) + (0.8 - height) / 2, names, parse_math=False)
    axes.invert_yaxis()


def _steps(axes: Any, field: Field, columns: Mapping[str, np.ndarray]) -> None:
    pooled = np.concatenate([x[~np.isnan(x)] for x in columns.values()])
    if not len(pooled):
        return
    low, high = np.quantile(pooled, [0.002, 0.998])
    distinct = np.unique(pooled.clip(low, high))
    step = max(np.diff(distinct).min(), (high - low) / 1e6) if len(distinct) > 1 else 1.0
    width = step * math.ceil((high - low + step) / _BINS / step)  # whole steps, or the bars would beat
    edges = low - step / 2 + width * np.arange(int((high - low + step / 2) / width) + 2)
    is_date = field.kind == "date" and not field.is_duration
    for label, x in columns.items():
        shares = np.histogram(x[~np.isnan(x)], edges)[0] / len(x)
        axes.stairs(shares, edges / 86400 if is_date else edges, fill=True, color=COLOURS[label], alpha=0.5)
    if (
        is_date and 1.1 * edges[0] - 0.1 * edges[-1] > -6e10 and edges[-1] < 2.2e11
    ):  # with its margins, within the years 1 to 9999
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.set_yticks([])
