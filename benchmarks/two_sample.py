"""How often `compare` and the usual tests raise an alarm, with and without a change."""

import time
import zlib
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import gaussian_filter

from benchmarks.options import parse
from benchmarks.two_sample_defects import DEFECTS, UNCHANGED_TABLES, generate_orders
from benchmarks.two_sample_rivals import RIVALS
from lightning_wgants import compare
from lightning_wgants.comparison.photos import picture_rows
from lightning_wgants.experiments.store import Store
from lightning_wgants.metrics.extractors import load_extractor
from lightning_wgants.readers.folders import read_folders
from lightning_wgants.spaces import Images
from lightning_wgants.weights import JUDGE


def column(name, change):
    return lambda b, random: b.assign(**{name: change(b[name].to_numpy(), random)})


def repeat_a_tenth(b, random):
    return pd.concat([b[: -len(b) // 10], b[: len(b) // 10]])


def rare_group(b, random, share=0.06):
    return b + (random.random((len(b), 1)) < share) * np.where(np.arange(b.shape[1]) < 16, 3, 0)


def rare_stones(b, random):
    """Unusually deep and narrow."""
    odd = random.random(len(b)) < 0.1
    return b.assign(depth=b.depth + 5 * odd, table=b.table - 4 * odd)


def blur(b, random, share=1.0):
    return np.where(random.random((len(b), 1)) < share, b[:, 1], b[:, 0])


def same(b, random):
    return b


# The data, the change to its second side, and the sizes if they are not 200 and 200.
UNCHANGED = {
    "Diamonds": ("diamonds", same),
    "Diamonds, a tenth of one side repeated": ("diamonds", repeat_a_tenth),
    "Diamonds, 500 against 50 with a tenth repeated": ("diamonds", repeat_a_tenth, 500, 50),
    "Adult with blanks, 300 against 100": ("adult with blanks", same, 300, 100),
    "Three columns of three values": ("ties", same),
    "Photos": ("photos", partial(blur, share=0)),
}
CHANGED = {
    "Diamonds: depth up by 0.3 deviations": ("diamonds", column("depth", lambda x, _: x + 0.43)),
    "Adult: age up by 4 years": ("adult", column("age", lambda x, _: x + 4)),
    "Normal: one column up by 0.4": ("normal", lambda b, _: b + 0.4 * (np.arange(64) == 0)),
    "Normal: all up by 0.06": ("normal", lambda b, _: b + 0.06),
    "Normal: all up or down by 0.06": ("normal", lambda b, random: b + random.choice([-0.06, 0.06], 64)),
    "Normal: all scaled by 0.97": ("normal", lambda b, _: 0.97 * b),
    "Diamonds: depth's spread up by half": ("diamonds", column("depth", lambda x, _: 1.5 * x - 30.9)),
    "Diamonds: price shuffled": ("diamonds", column("price", lambda x, random: random.permutation(x))),
    "Adult: sex shuffled": ("adult", column("sex", lambda x, random: random.permutation(x))),
    "Normal: a group of 6%": ("normal", rare_group),
    "Diamonds: a group of 10%": ("diamonds", rare_stones),
    "Photos: all blurred by 0.5 pixels": ("photos", blur),
    "Photos: a fifth blurred": ("photos", partial(blur, share=0.2)),
    "Photos on pixels: a fifth blurred": ("pixels", partial(blur, share=0.2)),
}


@cache
def population(name, tables, photos):
    if name in ("photos", "pixels"):  # each picture's row for the test, sharp and then blurred
        sharp = read_folders([photos], (32, 32), most=4000)[0].data
        soft = gaussian_filter(sharp.astype(float), (0, 0, 0.5, 0.5)).round().astype(np.uint8)
        judge = load_extractor(JUDGE, Images(sharp.shape[1:])) if name == "photos" else None
        return np.stack(
            [picture_rows([x], judge and judge([torch.tensor(x)]).values.numpy()) for x in (sharp, soft)], 1
        )
    if name in ("normal", "ties"):
        random = np.random.default_rng(0)
        return random.normal(size=(200_000, 64)) if name == "normal" else random.integers(3, size=(200_000, 3))
    if name == "orders":
        return generate_orders()
    table = pd.read_csv(tables / f"{name.split()[0]}.csv")
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.1) if "blanks" in name else table


def as_numbers(a, b):
    """For the rivals: categories as indicators, and blanks as the mean."""
    if isinstance(a, pd.DataFrame):
        both = pd.get_dummies(pd.concat([a, b]), dummy_na=True).astype(float)
        return np.split(both.fillna(both.mean()).to_numpy(), [len(a)])
    return a, b


def alarms(test, data, change, sizes, trials, seed):
    count = 0
    for trial in range(trials):
        random = np.random.default_rng([seed, trial])
        drawn = random.choice(len(data), sum(sizes), replace=False)
        rows = data.iloc[drawn] if isinstance(data, pd.DataFrame) else data[drawn]
        a, b = rows[: sizes[0]], change(rows[sizes[0] :], random)
        a = a[:, 0] if a.ndim == 3 else a
        count += (compare(a, b).p_value if test == "ours" else RIVALS[test](*as_numbers(a, b), random)) <= 0.05
    return 100 * count / trials


def seconds(data, size):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        found = compare(data[:size], data[size : 2 * size])
        middle = time.perf_counter()
        assert found.distance > 0
        times.append((middle - start, time.perf_counter() - start))
    return dict(zip(("the test, s", "with the distance, s"), np.median(times, 0).round(2).tolist(), strict=True))


def main():
    options = parse(
        __doc__,
        tables={"type": Path, "required": True, "help": "the folder of adult.csv, diamonds.csv and penguins.csv"},
        trials={"type": int, "default": 200},
        seed={"type": int, "default": 0},
        tests={"default": ",".join(["ours", *RIVALS])},
    )
    store, load = Store(options.out), partial(population, tables=options.tables, photos=options.cifar10)
    all_tests = options.tests.split(",")
    for title, cases, tests in (
        ("false-alarms", UNCHANGED, all_tests),
        ("power", CHANGED, all_tests),
        ("table-false-positives", UNCHANGED_TABLES, ["ours"]),
        ("defects", DEFECTS, ["ours"]),
    ):
        rows = []
        for name, (data, change, *sizes) in cases.items():
            settings = options.trials, options.seed + zlib.crc32(name.encode())
            run = partial(alarms, data=load(data), change=change, sizes=sizes or (200, 200))
            found = {
                test: store.once(f"{title}-{test}", settings, partial(run, test, trials=settings[0], seed=settings[1]))
                for test in tests
            }
            rows.append({"case": name, **found})
        print(store.table(title, [*rows, {"case": "Mean", **pd.DataFrame(rows).mean(numeric_only=True).round(1)}]))
    timed = [(name, size) for name in ("diamonds", "adult", "normal") for size in (200, 10_000)]
    print(store.table("compare", [{"data": name, "rows": size, **seconds(load(name), size)} for name, size in timed]))


if __name__ == "__main__":
    main()
