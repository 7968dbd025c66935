"""distance and select."""

import csv
import json
import os
import sys
from pathlib import Path

import numpy as np
import ot
import pandas as pd
import pytest
from helpers import WGANTS_COMMAND, launched, run
from PIL import Image
from scipy import stats
from scipy.spatial.distance import cdist

from lightning_wgants import select
from lightning_wgants.readers.digits import read_digits

A, B = np.random.default_rng(0).normal(size=(2, 40, 3)) * [1, 10, 100]


def test_tables_are_matched_by_name_or_by_position_and_never_rescaled(wgants):
    pd.DataFrame(A, columns=list("xyz")).assign(town="Oslo").to_csv("a.csv")
    pd.DataFrame(B[:25], columns=list("XYZ"))[list("ZXY")].to_csv("b.csv", sep=";", decimal=",", index=False)
    np.save("b.npy", B[:25])
    for other in ("b.csv", "b.npy"):
        result = json.loads(wgants("distance", "a.csv", other, "--cost=l1", "--json"))
        assert result["distance"] == pytest.approx(ot.emd2([], [], cdist(A, B[:25], "cityblock")))
        assert (result["size_a"], result["size_b"], result["reference_size"]) == (40, 25, 12)
        assert result["gap"] < 1e-9
        assert "town (text)" in wgants.stderr
    scaled = json.loads(wgants("distance", "a.csv", "b.csv", "--standardize", "--json"))
    assert scaled["distance"] == pytest.approx(ot.emd2([], [], cdist(A / A.std(0), B[:25] / A.std(0))))


def test_the_reference_tells_a_difference_from_noise(wgants):
    digits = read_digits()
    zeros = digits.data[digits.labels == 0]
    for name, images in (
        ("a", zeros[:200]),
        ("b", zeros[200:400]),
        ("c", digits.data[digits.labels == 1][:200]),
    ):
        np.save(name, images)
    same, other = (
        json.loads(wgants("distance", "a.npy", b, "--extractor=digits", "--json")) for b in ("b.npy", "c.npy")
    )
    assert same["matched_distance"] < 1.3 * same["reference_a"]
    assert other["matched_distance"] > 2 * other["reference_a"]


def test_mistakes_and_limits(wgants):
    np.save("big.npy", np.zeros((20_001, 2)))
    np.save("a.npy", A)
    pd.DataFrame(A, columns=list("xyz")).to_csv("a.csv")
    pd.DataFrame(A, columns=list("xyw")).to_csv("b.csv")
    assert "--subsample" in json.loads(wgants("distance", "big.npy", "big.npy", "--json"))["no_distance"]
    assert json.loads(wgants("distance", "big.npy", "big.npy", "--subsample=9", "--json"))["size_a"] == 9
    assert "shape: (3,) to (2,)" in wgants("distance", "a.npy", "big.npy")
    renamed = json.loads(wgants("distance", "a.csv", "b.csv", "--json"))
    assert (renamed["different"], list(renamed["columns"])) == (True, ["z", "w"])
    assert "first table: z. Only in the second: w" in renamed["no_distance"]
    assert "3 columns and the second has 2" in wgants.fails("select", "a.npy", "--budget=1", "--target=big.npy")
    assert "larger than the pool" in wgants.fails("select", "a.npy", "--budget=41")
    assert "overwritten" in wgants.fails("select", "a.csv", "--budget=1", "--out=a.csv")


def test_select_from_a_folder_in_rounds(wgants):
    Path("pool").mkdir()
    names = ["=1+1.png", "@b.png", "c, d.png", "é.png"]
    for name, level in zip(names, (0, 80, 160, 240), strict=True):
        for prefix, shade in (("", 1), ("x", 0), ("y", 2)):
            Image.new("L", (9, 9), level + shade).save(f"pool/{prefix}{name}")
    result = json.loads(wgants("select", "pool", "--budget=4", "--json", "--out=first.csv"))
    assert result["files"] == names
    assert Image.open("selected.png").size == (134, 134)
    written = [row["file"] for row in csv.DictReader(Path("first.csv").read_text().splitlines())]
    assert written == ["'=1+1.png", "'@b.png", "c, d.png", "é.png"]
    second = json.loads(wgants("select", "pool", "--budget=8", "--labeled=first.csv", "--json"))
    assert (len(set(second["files"]) - set(names)), second["distance"]) == (8, 0)


def test_select_with_a_target_matches_python(wgants):
    np.save("a.npy", A)
    np.save("b.npy", B)
    result = json.loads(wgants("select", "a.npy", "--budget=3", "--labeled", "1", "5", "--target=b.npy", "--json"))
    choice = select(A, 3, [1, 5], B)
    assert (result["indices"], result["lower_bound"]) == (choice.indices.tolist(), choice.lower_bound)


def test_neither_command_imports_lightning_or_torch():
    np.save("a.npy", A)
    np.save("b.npy", B[:7])
    script = (
        "import sys; from lightning_wgants.cli import main\n"
        "main(['distance', 'a.npy', 'b.npy']); main(['select', 'a.npy', '--budget=2'])\n"
        "assert not {'lightning', 'torch'} & set(sys.modules)"
    )
    assert "lower_bound" in run(sys.executable, "-c", script)


def test_a_single_column_has_no_limit(wgants):
    a, b = np.random.default_rng(0).normal(size=(2, 30_000))
    np.save("a.npy", a)
    np.save("b.npy", b[1:])
    result = json.loads(wgants("distance", "a.npy", "b.npy", "--json"))
    assert result["distance"] == pytest.approx(stats.wasserstein_distance(a, b[1:]))


def test_a_number_in_a_list_is_never_mistaken_for_an_index(wgants):
    Path("pool").mkdir()
    for k in range(1, 21):
        Image.new("L", (8, 8), 12 * k).save(f"pool/{k}.png" if k != 5 else "pool/005.png")

    def left_out(*labeled):
        result = json.loads(wgants("select", "pool", "--budget=18", "--json", "--labeled", *labeled))
        return set(os.listdir("pool")) - set(result["files"])

    Path("files.csv").write_text("file,label\n17,cat\n5,dog\n")
    Path("indices.csv").write_text("index\n0\n1\n")
    Path("bare.txt").write_text("17\n5\n")
    assert left_out("files.csv") == left_out("17.png", "005.png") == {"17.png", "005.png"}
    assert left_out("indices.csv") == {"005.png", "1.png"}
    for entry in ("bare.txt", "17"):
        assert "could be the file 17.png, or index 17" in wgants.fails(
            "select", "pool", "--budget=1", "--labeled", entry
        )


def test_symbols_and_names_print_on_any_console():
    Path("pool").mkdir()
    Image.new("L", (8, 8)).save("pool/犬.png")
    for command, expected in (
        (["select", "pool", "--budget=1"], r"\u72ac.png"),
        (["reproduce", "parallel-lines", "--size=tiny"], r"\u03b8"),
        (["fit", "--model.help", "WGANTS"], r"\u2207"),
    ):
        with launched(*WGANTS_COMMAND, *command, PYTHONIOENCODING="cp1252") as process:
            assert process.wait(100) == 0
            assert expected in process.log.read_text("cp1252")
            process.log.write_text("")
