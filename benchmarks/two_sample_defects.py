"""Cases of `benchmarks.two_sample` that no baseline test applies to: identifiers, free text and data defects."""

import numpy as np
import pandas as pd

POSTCODE_COUNT = 1500
SENTINEL = 99_999_999


def generate_orders(row_count=100_000):
    """Return a table with identifiers, a sparse column, free text, a unit and a high-cardinality category."""
    random = np.random.default_rng(0)
    words = np.array(["late", "parcel", "arrived", "broken", "thanks", "very", "fast", "refund", "please", "wrong"])
    comments = pd.Series([" ".join(random.choice(words, count)) for count in random.integers(3, 12, row_count)])
    return pd.DataFrame(
        {
            "order_id": np.arange(row_count),
            "email": [f"user{number}@example.org" for number in random.integers(10**7, size=row_count)],
            "postcode": [f"P{number:04d}" for number in 2 * random.integers(POSTCODE_COUNT, size=row_count)],
            "mass": [f"{number} kg" for number in random.integers(1, 900, row_count)],
            "amount": random.lognormal(3, 1, row_count).round(2),
            "discount": np.where(random.random(row_count) < 0.03, random.integers(5, 50, row_count), np.nan),
            "comment": comments.where(random.random(row_count) < 0.4),
        }
    )


def keep_rows(sample, random):
    return sample


def repeat_rows(fraction):
    """Return a change that replaces that `fraction` of the rows with copies of others."""

    def change(sample, random):
        distinct_count = round((1 - fraction) * len(sample))
        return sample.iloc[np.arange(len(sample)) % distinct_count]

    return change


def replace_cells(name, value, fraction):
    def change(sample, random):
        return sample.assign(**{name: sample[name].mask(np.arange(len(sample)) < fraction * len(sample), value)})

    return change


def shift_postcodes(sample, random):
    """Even postcodes become odd, so the two sets are disjoint and interleaved."""
    return sample.assign(postcode=[f"P{int(code[1:]) + 1:04d}" for code in sample.postcode])


def change_some_units(sample, random):
    is_changed = np.arange(len(sample)) < 0.05 * len(sample)
    return sample.assign(mass=sample.mass.mask(is_changed, sample.mass.str.replace("kg", "g")))


# The data, the change to its second sample, and the sizes if they are not 200 and 200.
UNCHANGED_TABLES = {
    "Penguins, two random halves": ("penguins", keep_rows, 172, 172),
    "Orders": ("orders", keep_rows),
    "Orders, a tenth of one side repeated": ("orders", repeat_rows(0.1)),
    "Orders, 1,000 against 1,000 with a tenth repeated": ("orders", repeat_rows(0.1), 1000, 1000),
}
DEFECTS = {
    "Diamonds: 10 rows, each 20 times": ("diamonds", repeat_rows(0.95)),
    "Diamonds: 30% of the rows repeated": ("diamonds", repeat_rows(0.3)),
    "Diamonds: 5% of the depths infinite": ("diamonds", replace_cells("depth", np.inf, 0.05)),
    "Diamonds, 1,000 rows: 1% of the prices 99,999,999": (
        "diamonds",
        replace_cells("price", SENTINEL, 0.01),
        1000,
        1000,
    ),
    "Orders: 5% of the masses in g": ("orders", change_some_units),
    "Orders: 5% of the e-mail addresses a placeholder": ("orders", replace_cells("email", "unknown", 0.05)),
    "Orders, 1,000 rows: disjoint sets of 1,500 postcodes": ("orders", shift_postcodes, 1000, 1000),
}
