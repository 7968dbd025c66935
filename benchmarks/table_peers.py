"""Fit another tool to a table, at its defaults. It imports nothing of ours, since SDV needs an older pandas.

python table_peers.py NAME TRAIN.csv OUT.csv COUNT SEED    prints the CPU seconds of fitting
"""

import sys
import time

import numpy as np
import pandas as pd


def from_sdv(name):
    def fit(table):
        from sdv import metadata, single_table

        kinds = {
            column: {"sdtype": "numerical" if table[column].dtype.kind in "if" else "categorical"} for column in table
        }
        model = getattr(single_table, f"{name}Synthesizer")(
            metadata.Metadata.load_from_dict({"tables": {"table": {"columns": kinds}}})
        )
        yield
        model.fit({"table": table})
        yield lambda count: model.sample(count)["table"]

    return fit


def arf(table):
    """Adversarial random forests (Watson et al., 2023). Its numbers are rounded as the table's are."""
    from arfpy.arf import arf as forest

    np.in1d = np.isin  # arfpy still calls it
    words = table.select_dtypes(exclude="number").columns
    yield
    model = forest(table.astype(dict.fromkeys(words, "category")), verbose=False)
    model.forde()
    numbers = table.drop(columns=words)
    places = {name: next(k for k in range(9) if np.allclose(x, x.round(k), 0, 1e-9)) for name, x in numbers.items()}
    yield lambda count: model.forge(count).astype(dict.fromkeys(places, float)).round(places)


def cart(table):
    """Sequential trees, as in synthpop (Nowok et al., 2016): each cell is a real one, from a leaf of 5 rows or more."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    yield
    parts = [x.to_frame() if x.dtype.kind in "if" else pd.get_dummies(x) for _, x in table.items()]
    parts, trees = [part.to_numpy(float) for part in parts], []
    for k in range(1, len(parts)):
        kind = DecisionTreeRegressor if table.iloc[:, k].dtype.kind in "if" else DecisionTreeClassifier
        tree = kind(min_samples_leaf=5).fit(known := np.hstack(parts[:k]), table.iloc[:, k])
        trees.append((tree, pd.Series(range(len(table))).groupby(tree.apply(known)).indices))

    def sample(count):
        donors = [np.random.randint(len(table), size=count)]
        for tree, leaves in trees:
            so_far = np.hstack([part[rows] for part, rows in zip(parts, donors, strict=False)])
            donors.append(np.array([np.random.choice(leaves[leaf]) for leaf in tree.apply(so_far)]))
        return pd.DataFrame({name: table[name].to_numpy()[rows] for name, rows in zip(table, donors, strict=True)})

    yield sample


PEERS = {"Gaussian copula": from_sdv("GaussianCopula"), "TVAE": from_sdv("TVAE"), "CTGAN": from_sdv("CTGAN")}
PEERS |= {"ARF": arf, "Sequential CART": cart}

if __name__ == "__main__":
    import torch

    name, train, out, count, seed = sys.argv[1:]
    np.random.seed(int(seed))
    torch.manual_seed(int(seed))
    stages = PEERS[name](pd.read_csv(train))
    next(stages)  # the imports
    start = time.process_time()
    sample = next(stages)
    print(time.process_time() - start)
    sample(int(count)).to_csv(out, index=False)
