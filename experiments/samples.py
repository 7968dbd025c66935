"""Sample grids of every method on MNIST, CIFAR-10 and LSUN bedrooms."""

import numpy as np

from lightning_wgants.batches import as_pixels
from lightning_wgants.experiments.settings import LABELS, Settings
from lightning_wgants.experiments.trained import experiment_data, trained_sampler
from lightning_wgants.files import atomic
from lightning_wgants.pictures import grid, render, subplots


def run(settings: Settings) -> None:
    sets = {name: experiment_data(settings, name) for name in settings.paths}
    for data in sets.values():
        data.prepare_data()  # a missing data set is reported before any training
    figure, panels = subplots(len(sets), len(LABELS), size=(2.1, 2.3))
    arrays = {}
    for row, (name, data) in zip(panels.reshape(len(sets), -1), sets.items(), strict=True):
        shown = {label: trained_sampler(settings, name, data, method).sample(25, 0) for method, label in LABELS.items()}
        for axes, (label, images) in zip(row, shown.items(), strict=True):
            pixels = arrays[f"{name}/{label}"] = as_pixels(images).numpy(force=True)
            axes.imshow(grid(pixels).convert("RGB"), interpolation="nearest")
            axes.set_title(f"{label}, {name}", fontsize=10)
            axes.axis("off")
    settings.store.figure("samples", render(figure))
    with atomic(settings.store.folder / "samples.npz") as partial, partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
