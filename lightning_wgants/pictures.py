"""Pictures of samples. Imports no Lightning, and never touches pyplot's global state."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from lightning_wgants.files import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = {"real": "tab:orange", "generated": "tab:blue", "a": "tab:orange", "b": "tab:blue"}


def to_image(pixels: np.ndarray) -> Image.Image:
    """One uint8 (C, H, W) image. Of channels that are neither grey, RGB nor RGBA, the first is shown."""
    return Image.fromarray(pixels.transpose(1, 2, 0) if len(pixels) in (3, 4) else pixels[0])


def grid(pixels: np.ndarray, columns: int | None = None) -> Image.Image:
    """uint8 NCHW images in rows, two pixels apart."""
    count, channels, height, width = pixels.shape
    columns = columns or math.ceil(math.sqrt(count))
    sheet = np.full((channels, -(-count // columns) * (height + 2) + 2, columns * (width + 2) + 2), 255, np.uint8)
    for k, image in enumerate(pixels):
        top, left = k // columns * (height + 2) + 2, k % columns * (width + 2) + 2
        sheet[:, top : top + height, left : left + width] = image
    return to_image(sheet)


def rows_of_images(rows: Sequence[np.ndarray]) -> Image.Image:
    """Each uint8 NCHW batch as a row of a grid. Short ones end in white."""
    length = max(map(len, rows))
    ends = (np.full((length - len(row), *row.shape[1:]), 255, np.uint8) for row in rows)
    return grid(np.concatenate([part for parts in zip(rows, ends, strict=True) for part in parts]), length)


def save_png(picture: Image.Image, path: Path) -> None:
    """For a run's own pictures. What a user asks for goes through `outputs`."""
    with atomic(path) as partial:
        picture.save(partial, "PNG")


def subplots(rows: int = 1, columns: int = 1, size: tuple[float, float] = (4.5, 4.5)) -> tuple["Figure", Any]:
    """A figure and its axes as a flat array. `size` is that of one panel, in inches."""
    from matplotlib.figure import Figure

    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def render(figure: "Figure") -> Image.Image:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def scatter(sets: Mapping[str, np.ndarray | None]) -> Image.Image:
    """Sets of rows over each other: their first two features, or a histogram if there is only one."""
    figure, (axes,) = subplots()
    for label, rows in sets.items():
        if rows is None:
            continue
        if rows.shape[1] == 1:
            axes.hist(rows[:, 0], 40, density=True, alpha=0.5, label=label, color=COLOURS.get(label))
        else:
            axes.scatter(rows[:, 0], rows[:, 1], 6, COLOURS.get(label), alpha=0.5, linewidths=0, label=label)
    legend = figure.legend(loc="outside upper center", ncols=4, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return render(figure)


def traces(sets: Mapping[str, np.ndarray | None], count: int) -> Image.Image:
    """The first signals of each set in a row of panels, as up to 12 lines along their longest axis."""
    shown = {label: signals for label, signals in sets.items() if signals is not None}
    figure, panels = subplots(len(shown), count, size=(3.2, 2.4))
    for row, (label, signals) in zip(panels.reshape(len(shown), -1), shown.items(), strict=True):
        row[0].set_ylabel(label, parse_math=False)
        for axes, signal in zip(row, signals, strict=False):
            lines = np.moveaxis(signal, np.argmax(signal.shape), 0)
            axes.plot(lines.reshape(len(lines), -1)[:, :12], linewidth=0.7)
            axes.sharey(panels[0])
    return render(figure)
