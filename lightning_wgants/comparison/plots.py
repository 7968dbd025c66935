"""One picture of where two data sets differ."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from lightning_wgants.comparison.derived import get_source_name
from lightning_wgants.comparison.histograms import histograms
from lightning_wgants.comparison.verdict import Verdict
from lightning_wgants.pictures import COLOURS, grid, render, subplots
from lightning_wgants.readers.fields import Field
from lightning_wgants.readers.source import as_bytes

_MOST_PANELS, _MOST_POINTS = 12, 1500
_INFINITY_MARGIN = 0.2
_MAX_TITLE_LINES = 3


def plot_rows(a: np.ndarray, b: np.ndarray, fields: Sequence[Field], verdict: Verdict) -> Image.Image:
    """The pairs whose link changed, or the columns that moved, or else those that came closest."""
    if not fields:
        figure, (axes,) = subplots(size=(6.0, 2.0))
        axes.set_axis_off()
        figure.suptitle(_headline(verdict))
        return render(figure)
    a, b = np.split(_clip_infinities(np.concatenate([a, b])), [len(a)])
    if verdict.links:
        return _links(a, b, fields, verdict)
    changed = [index for index in verdict.suspects if get_source_name(fields[index]) in verdict.columns]
    shown = changed[:_MOST_PANELS] or verdict.suspects[:4]
    return histograms([fields[k] for k in shown], {"a": a[:, shown], "b": b[:, shown]}, _headline(verdict))


def _clip_infinities(rows: np.ndarray) -> np.ndarray:
    """Move infinite values just outside each column's finite range, where they are drawn as separate bars."""
    for index in np.flatnonzero(np.isinf(rows).any(0)):
        column = rows[:, index]
        finite = column[np.isfinite(column)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        margin = _INFINITY_MARGIN * (high - low) or 1
        column.clip(low - margin, high + margin, out=column)
    return rows


def plot_pictures(a: np.ndarray, b: np.ndarray, verdict: Verdict) -> Image.Image:
    """The NCHW images of each side that are least like the other."""
    figure, panels = subplots(2, 1, size=(9.0, 1.6))
    for axes, images, title in zip(panels, (a, b), ("a, least like b", "b, least like a"), strict=True):
        axes.imshow(grid(as_bytes(images), len(images)).convert("RGB"))
        axes.set_title(title, fontsize=9)
        axes.set_axis_off()
    figure.suptitle(_headline(verdict))
    return render(figure)


def _headline(verdict: Verdict) -> str:
    finding = "Only links differ" if verdict.only_links else "Different" if verdict.different else "No difference found"
    changes = {name: change for name, change in verdict.columns.items() if change.p_value == 0}
    lines = [f"{str(name)[:30]}: {change.a} to {change.b}" for name, change in changes.items()][:_MAX_TITLE_LINES]
    if verdict.duplicates:
        lines.append(f"duplicate rows: {verdict.duplicates.a:.0%} to {verdict.duplicates.b:.0%}")
    return "\n".join([f"{finding} (p = {verdict.p_value:.2g})", *lines]).replace("$", r"\$")


def _links(a: np.ndarray, b: np.ndarray, fields: Sequence[Field], verdict: Verdict) -> Image.Image:
    links, places, random = verdict.links[:3], {f.name: k for k, f in enumerate(fields)}, np.random.default_rng(0)
    figure, panels = subplots(1, len(links), size=(3.6, 3.4))
    for axes, link in zip(panels, links, strict=True):
        pair = [places[name] for name in link.columns]
        for label, rows in (("a", a), ("b", b)):
            points = rows[random.permutation(len(rows))[:_MOST_POINTS]][:, pair]
            points = points + random.uniform(-0.3, 0.3, points.shape) * [bool(fields[k].levels) for k in pair]
            axes.scatter(points[:, 0], points[:, 1], 6, COLOURS[label], alpha=0.5, linewidths=0, label=label)
        for axis, k in zip((axes.xaxis, axes.yaxis), pair, strict=True):
            axis.set_label_text(str(fields[k].name)[:30], parse_math=False)
            if 0 < len(levels := fields[k].levels) <= _MOST_PANELS:
                axis.set_ticks(range(len(levels)), [level[:10] for level in levels], parse_math=False, fontsize=7)
    panels[0].legend(frameon=False, markerscale=2)
    figure.suptitle(_headline(verdict))
    return render(figure)
