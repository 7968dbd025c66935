"""The run folder's curves: metrics.csv and curves.png."""

import csv
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities import rank_zero_only

from lightning_wgants.files import atomic, decode_text, local_path
from lightning_wgants.pictures import render, save_png, subplots
from lightning_wgants.progress import say

PANELS = {
    "Distance": {
        "On the batch": ["distance/exact", "distance/reference"],
        "On held-out data": ["held_out/wasserstein", "held_out/wasserstein_reference"],
        "The critic's estimate": ["distance/critic_estimate"],
        "Losses": ["loss/critic", "loss/generator"],
    },
    "Quality": {
        "FID": ["quality/fid"],
        "KID": ["quality/kid"],
        "Inception Score": ["quality/inception_score"],
        "Precision, recall and coverage": ["quality/precision", "quality/recall", "quality/coverage"],
        "Samples recognised as their class": ["quality/recognised", "quality/least_recognised"],
        "Detection of a table's rows": ["quality/detection"],
        "A table's errors": ["quality/column_error", "quality/correlation_error"],
        "Copying": ["copying/near_copies", "copying/blending"],
    },
    "Timing": {
        "Critic seconds per generator step": ["time/critic", "time/critic_std"],
        "Its parts": ["time/features", "time/cost", "time/solve", "time/regression", "time/scaling"],
    },
}
"""The charts of curves.png and of the W&B dashboard: section, title, keys."""
KEYS = [key for section in PANELS.values() for keys in section.values() for key in keys]

_SECONDS_BETWEEN_WRITES = 10


class RunLogger(CSVLogger):
    """A CSV logger that writes one row for each step, straight into `folder`, and survives resuming.

    Lightning's own deletes the file that it finds. This one keeps its rows up to `resumed_step`.
    """

    def __init__(self, folder: str | Path, resumed_step: int = 0) -> None:
        super().__init__(folder, name="", version="")
        self.path = local_path(folder) / "metrics.csv"
        self._columns: list[str] = []
        self._last_step = resumed_step
        self._pending: dict[int, dict[str, Any]] = {}
        self._written_at = time.monotonic()

    @property
    def experiment(self) -> None:
        return None

    def log_hyperparams(self, params: Any = None) -> None:
        """config.yaml and the checkpoint hold them."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if step not in self._pending and time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self.flush()
        values = {key: value if isinstance(value, str) else f"{value:.7g}" for key, value in metrics.items()}
        self._pending.setdefault(step or 0, {"step": step or 0}).update(values)

    def save(self) -> None:
        """Rows are written every few seconds, and with each checkpoint."""

    @rank_zero_only
    def flush(self) -> None:
        rows, self._written_at = list(self._pending.values()), time.monotonic()
        try:
            if set().union(*rows) - set(self._columns) or (rows and rows[0]["step"] <= self._last_step):
                self._rewrite(rows)
            elif rows:
                with self.path.open("a", encoding="utf-8", newline="") as file:
                    csv.DictWriter(file, self._columns).writerows(rows)
            self._last_step, self._pending = max([self._last_step, *self._pending]), {}
        except OSError as error:
            say(f"Could not write {self.path}: {error.strerror}.")

    def _read(self) -> list[dict[str, Any]]:
        """A crash may have cut the last row short."""
        lines = decode_text(self.path.read_bytes()).splitlines(keepends=True) if self.path.exists() else []
        rows = csv.DictReader(line for line in lines if line.endswith("\n"))
        return [row for row in rows if (row.get("step") or "").isdecimal()]

    def _rewrite(self, new_rows: list[dict[str, Any]]) -> None:
        by_step = {int(row["step"]): row for row in self._read() if int(row["step"]) <= self._last_step}
        for row in new_rows:
            by_step.setdefault(row["step"], {}).update(row)
        rows = [by_step[step] for step in sorted(by_step)]
        columns = ["step", *sorted(set().union(*rows) - {"step", None})]
        with atomic(self.path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(rows)
        self._columns = columns

    @rank_zero_only
    def finalize(self, status: str) -> None:
        self.flush()
        self.draw_curves()

    @rank_zero_only
    def draw_curves(self) -> None:
        rows = self._read()
        logged = {key for row in rows for key, value in row.items() if value}
        panels = {title: keys for part in PANELS.values() for title, keys in part.items() if logged & set(keys)}
        if not panels:
            return
        figure, all_axes = subplots(-(-len(panels) // 4), 4, size=(4, 2.8))
        figure.set_layout_engine(None)  # measuring every label would triple the time
        figure.subplots_adjust(0.05, 0.1, 0.99, 0.93, wspace=0.28, hspace=0.42)
        for axes in all_axes[len(panels) :]:
            axes.remove()
        for axes, (title, keys) in zip(all_axes, panels.items(), strict=False):
            for key in (key for key in keys if key in logged):
                points = [(int(row["step"]), float(row[key])) for row in rows if row[key]]
                axes.plot(*zip(*points, strict=True), marker="." if len(points) < 30 else "", label=key, lw=1)
            axes.set(title=title, xlabel="generator step")
            axes.legend(fontsize="small", framealpha=0.5)
        with suppress(OSError):  # `flush` reports a full disk
            save_png(render(figure), self.path.with_name("curves.png"))
