"""Synthetic tables beside the other tools': train on all but 6,000 rows, and score against those.

Finished runs are kept, so it can be stopped, or split by --only.
"""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import lightning_wgants
from benchmarks.heats import Clock
from benchmarks.options import parse
from benchmarks.table_peers import PEERS
from lightning_wgants.datamodules import TableDataModule
from lightning_wgants.experiments.quiet import bare_trainer
from lightning_wgants.experiments.store import Store
from lightning_wgants.metrics.table_report import copying

HELD_OUT = 6000
SLOW = ("CTGAN", "TVAE", "ARF")
"""These get one seed."""


def split(path):
    table = pd.read_csv(path).sample(frac=1, random_state=0, ignore_index=True)
    return table[HELD_OUT:], table[:HELD_OUT]


def scores(train, real, made):
    """The judge is apart from the product's own detection score, and sees only the finished frames."""
    rows = pd.concat([real, made[real.columns], train], ignore_index=True)
    has_levels = np.array([kind.kind not in "if" for kind in rows.dtypes])
    values = np.column_stack(
        [pd.factorize(x)[0] if is_word else x for (_, x), is_word in zip(rows.items(), has_levels, strict=True)]
    )
    both, is_made = values[: 2 * HELD_OUT], np.arange(2 * HELD_OUT) >= HELD_OUT
    fits = np.random.default_rng(0).random(len(both)) < 0.6
    trees = HistGradientBoostingClassifier(categorical_features=has_levels, random_state=0).fit(
        both[fits], is_made[fits]
    )
    auc = roc_auc_score(is_made[~fits], trees.predict_proba(both[~fits])[:, 1])
    return {"auc": auc, "copies": copying(values[2 * HELD_OUT :], both[HELD_OUT:], has_levels)["near_copies"]}


def timed(method, seconds, path, seed, **options):
    """On one thread, with the rate's decay tied to the clock."""
    torch.manual_seed(seed)
    module, clock = getattr(lightning_wgants, method)(**options), Clock(seconds, [1], lambda _: None)
    bare_trainer(accelerator="cpu", callbacks=[clock]).fit(module, datamodule=TableDataModule(path))
    return seconds, module.sample_table(HELD_OUT, seed)


def default_run(path, seed):
    """The whole command, on all cores."""
    command, start = [sys.executable, "-m", "lightning_wgants"], time.perf_counter()
    flags = [f"--data.path={path}", f"--seed_everything={seed}", f"--trainer.default_root_dir={path.parent / 'fits'}"]
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    printed = subprocess.check_output([*command, "fit", "--config=table/wgan_ts", *flags], text=True, env=environment)
    seconds, out = time.perf_counter() - start, path.with_name(f"{path.stem}-default.csv")
    checkpoint = next(word for word in printed.split() if word.endswith("last.ckpt"))
    subprocess.run([*command, "sample", checkpoint, f"--count={HELD_OUT}", f"--out={out}", "--force"], check=True)
    return seconds, pd.read_csv(out)


def peer(python, name, path, seed):
    out, script = path.with_name(f"{path.stem}-{name}.csv"), Path(__file__).with_name("table_peers.py")
    command = [python, script, name, path, out, str(HELD_OUT), str(seed)]
    seconds = subprocess.check_output(command, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}).split()[-1]
    return float(seconds), pd.read_csv(out)


def contenders(python):
    return {
        "WGAN-TS, default run": default_run,
        **{f"WGAN-TS, {seconds} s": partial(timed, "WGANTS", seconds) for seconds in (10, 20, 40, 80)},
        "Without the plan, 20 s": partial(timed, "WGANTS", 20, plan_weight=0.0),
        **({name: partial(peer, python, name) for name in PEERS} if python else {}),
    }


def main():
    options = parse(
        __doc__,
        tables={"nargs": "+", "type": Path},
        peers={"help": "the python of an environment with sdv and arfpy"},
        only={"default": "", "help": "the contenders whose names contain this"},
        seeds={"type": int, "default": 3},
    )
    torch.set_num_threads(1)
    store, rows = Store(options.out), []
    store.runs.mkdir(parents=True, exist_ok=True)
    for name, contender in contenders(options.peers).items():
        if options.only not in name:
            continue
        rows.append({"": name})
        for source in options.tables:
            (train, real), path = split(source), store.runs / f"{source.stem}.csv"
            if not path.exists():
                train.to_csv(path, index=False)

            def run(seed, contender=contender, path=path, train=train, real=real):
                seconds, made = contender(path, seed)
                return {"seconds": seconds, **scores(train, real, made)}

            seeds = range(1 if name in SLOW else options.seeds)
            found = pd.DataFrame(store.once(f"{source.stem}-{name}-{k}", "", partial(run, k)) for k in seeds)
            spread = f" ± {found.auc.std():.3f}" if len(found) > 1 else ""
            rows[-1][f"{source.stem}: AUC"] = f"{found.auc.mean():.3f}{spread}"
            rows[-1][f"{source.stem}: near copies"] = f"{found.copies.mean():.1%}"
            rows[-1][f"{source.stem}: seconds"] = f"{found.seconds.mean():.0f}"
    print(store.table("tables", rows))


if __name__ == "__main__":
    main()
