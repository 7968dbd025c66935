"""A made-up table with every kind of column."""

import numpy as np
import pandas as pd


def people(count=600, seed=0):
    random = np.random.default_rng(seed)
    age, works = random.integers(18, 80, count), random.random(count) < 0.7
    height = random.normal(170, 8, count)
    return pd.DataFrame(
        {
            "user_id": 4000 + random.permutation(count),
            "email": [f"someone{k}@example.org" for k in range(count)],
            "age": age,
            "height": height.round(1),
            "mass": (height - 100 + random.normal(0, 3, count)).round(2),
            "gain": np.where(random.random(count) < 0.8, 0, random.integers(1, 400, count) * 25),
            "works": works,
            "salary": np.where(works, (age * 900 + random.normal(0, 4000, count)).round(), np.nan),
            "town": random.choice(["Oslo", "Lima", "Köln"], count, p=[0.6, 0.3, 0.1]),
            "joined": pd.Timestamp(2020, 1, 1) + pd.to_timedelta(random.integers(0, 900, count), "D"),
            "remarks": [f"Came by on visit {k} and asked about the rates." for k in range(count)],
        }
    )
