"""Near copies from small tables, after the default run of each recipe."""

from functools import partial
from pathlib import Path

import pandas as pd
import torch
from sklearn.datasets import load_wine

from benchmarks.options import parse
from lightning_wgants import evaluate, tasks
from lightning_wgants.experiments.store import Store

CASES = (
    ("array", "wine", 178, False),
    ("table", "wine", 178, False),
    ("array", "wine", 178, True),
    ("table", "adult", 100, False),
    ("table", "penguins", 344, False),
    ("table", "diamonds", 1000, False),
)


def measure(recipe, path, allow_copies):
    options = {"data.path": path, "data.allow_copies": allow_copies, "trainer.default_root_dir": path.parent / "fits"}
    run = tasks.fit(f"{recipe}/wgan_ts", options=options | {"trainer.enable_progress_bar": False})
    last, best = (evaluate(run.folder / name) for name in ("last.ckpt", "best.ckpt"))
    return {
        "near copies": f"{last['near_copies']:.1%}",
        "in best.ckpt": f"{best['near_copies']:.1%}",
        "correlation error": f"{last['correlation_error']:.3f}",
    }


def main():
    options = parse(
        __doc__,
        tables={"type": Path, "required": True, "help": "the folder of adult.csv, diamonds.csv and penguins.csv"},
        only={"default": "", "help": "the tables whose names contain this"},
    )
    torch.set_num_threads(1)
    store, rows = Store(options.out), []
    store.runs.mkdir(parents=True, exist_ok=True)
    for recipe, name, count, allowed in (case for case in CASES if options.only in case[1]):
        table = load_wine(as_frame=True).data if name == "wine" else pd.read_csv(options.tables / f"{name}.csv")
        table.sample(count, random_state=0).to_csv(path := store.runs / f"{name}-{count}.csv", index=False)
        found = store.once(f"{recipe}-{name}", (count, allowed), partial(measure, recipe, path, allowed))
        rows.append(
            {"recipe": f"`{recipe}`{', allowing copies' * allowed}", "table": f"{name}, {count:,} rows", **found}
        )
    print(store.table("copying", rows))


if __name__ == "__main__":
    main()
