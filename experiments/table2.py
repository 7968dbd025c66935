"""Table 2: critic seconds per generator step, on the paper's networks with batches of 64 images of 64×64."""

from functools import partial
from typing import Any

import torch

from lightning_wgants.callbacks import CriticTimer
from lightning_wgants.datamodules import GANDataModule
from lightning_wgants.experiments.methods import build_method
from lightning_wgants.experiments.quiet import bare_trainer
from lightning_wgants.experiments.settings import LABELS, Settings, load_data
from lightning_wgants.experiments.trained import run_key

_PAPER = {
    "wgan": "0.373 ± 0.171",
    "wgan_gp": "0.881 ± 0.277",
    "fisher": "0.499 ± 0.307",
    "sn": "0.435 ± 0.272",
    "wgan_ts": "0.278 ± 0.129",
}


def critic_time(
    data: GANDataModule, method: str, published: bool, steps: int, **trainer_options: Any
) -> dict[str, float]:
    """Over `steps` steps after the first. WGAN's bursts are left out, as they would swamp a short run."""
    torch.manual_seed(0)
    options = {"width": 64, "latent_shape": (100,), "augment": False}
    options |= {"burst_steps": None} if method == "wgan" else {}
    timer = CriticTimer(warm_up=1)
    trainer = bare_trainer(max_steps=steps + 1, log_every_n_steps=steps + 1, callbacks=[timer], **trainer_options)
    trainer.fit(build_method(method, published, **options), datamodule=data)
    return {key: float(value) for key, value in trainer.callback_metrics.items() if key.startswith("time/")}


def run(settings: Settings) -> None:
    side = settings.pick(tiny=8, cpu=64, full=64)
    data = load_data("cifar10", settings.paths["cifar10"], image_size=side, batch_size=side)
    rows, raw = [], {}
    for method, label in LABELS.items():
        row = {"Critic seconds per step": label}
        for column, published in (("published settings", True), ("our defaults", False)):
            steps = settings.pick(tiny=1, cpu=3 if published else 8, full=496)  # whole cycles of the lazy penalties
            compute = partial(critic_time, data, method, published, steps)
            key = run_key(settings, "cifar10"), published, torch.get_num_threads()
            time = raw[f"{method}, {column}"] = settings.store.once(f"table2-{method}", key, compute)
            row[column] = f"{time['time/critic']:.3f} ± {time['time/critic_std']:.3f}"
        rows.append({**row, "paper": _PAPER[method]})
    settings.store.table("table2", rows, raw)
