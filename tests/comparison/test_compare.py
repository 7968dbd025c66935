"""`compare`, and the verdict of `wgants distance` and `wgants evaluate`."""

import json
from pathlib import Path

import numpy as np
import ot
import pandas as pd
import pytest
import torch
from helpers import WGANTS_COMMAND, only, run
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from lightning_wgants import compare
from lightning_wgants.errors import InputError
from lightning_wgants.tasks import Reading, distances, sides
from lightning_wgants.weights import JUDGE


def shipments(seed, count=200):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": 1000 * seed + np.arange(count),
            "mass": random.normal(5e-6, 1e-6, count),
            "n": random.poisson(3000, count),
            "town": random.choice(["Oslo", "Rome", "$x^$"], count),
            "urgent": random.random(count) < 0.3,
            "sent": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=count), "D"),
            "contact": [f"{seed}-{k}@example.org" for k in range(count)],
        }
    )


def test_every_form_of_input_gives_one_answer():
    a, b = np.random.default_rng(0).normal(size=(2, 60, 3))
    b = b[:45]
    np.save("a.npy", a)
    pd.DataFrame(b, columns=list("xyz")).to_csv("b.csv")
    forms = [(a, b), (torch.tensor(a), b.tolist()), (Path("a.npy"), "b.csv"), (pd.DataFrame(a), b)]
    found = [compare(*form) for form in forms]
    assert len({x.p_value for x in found}) == 1
    assert [x.distance for x in found] == pytest.approx([ot.emd2([], [], cdist(a, b))] * 4)
    assert compare(a[:, 0], pd.Series(b[:, 0] + 2)).different
    assert compare(list("ab" * 30), list("aaaaab" * 20)).columns[0].what == "share of a"


def test_a_file_and_its_frame_are_the_same():
    a = shipments(1).assign(town=lambda x: x.town.astype("category"), grade=["1", "2", "3+", None] * 50)
    a.to_csv("a.csv", index=False, sep=";", decimal=",")
    a.to_parquet("a.parquet")
    assert compare("a.csv", a).p_value > 0.95 < compare("a.parquet", "a.csv").p_value


@pytest.mark.filterwarnings("error")
def test_other_forms_of_the_same_content_raise_no_alarm():
    a = shipments(1).assign(
        wait=lambda x: pd.to_timedelta(x.n, "s"), month=lambda x: x.sent.dt.to_period("M").dt.start_time
    )
    for pattern in ("%Y%m%d", "%d/%m/%Y"):
        a.to_csv("a.csv", index=False, date_format=pattern)
        assert compare(a, "a.csv").p_value > 0.9
    assert compare(a, a.astype({"sent": "category"})).p_value > 0.9
    assert not compare(["M\u00e1laga", "Oslo"] * 20, ["Ma\u0301laga ", "Oslo"] * 20).different
    numbered = pd.DataFrame(a[["mass", "n"]].to_numpy())
    assert compare(numbered, numbered[[1, 0]]).distance == 0
    Path("twice.csv").write_text("x,note,y,note\n1,a,2,b\n3,a,5,c\n")
    assert compare("twice.csv", "twice.csv").distance == 0
    assert not compare(["1", "2"] * 50 + ["3+"], ["1", "2"] * 50 + ["3+"] * 2).different


def test_a_folder_beside_an_array_is_tested_at_its_size():
    images = np.random.default_rng(0).integers(256, size=(12, 16, 16, 3), dtype="u1")
    Path("a").mkdir()
    for k, image in enumerate(images):
        Image.fromarray(image).save(f"a/{k}.png")
    assert compare("a", images, reading=Reading(extractor="dinov2@28")).p_value > 0.9


def test_extreme_values_are_described_and_drawn(wgants):
    random = np.random.default_rng(0)
    for name, shift in (("a", 0), ("b", 1)):
        ends = np.where(random.random(200) < 0.2 + shift / 2, "9999-12-31", "2024-05-20")
        tiny, north = (
            np.exp(-random.exponential(200 - 150 * shift, 200)),
            random.normal(48.137 + shift / 1e5, 1e-6, 200),
        )
        pd.DataFrame({"ends": ends, "tiny": tiny, "north": north}).to_csv(f"{name}.csv", index=False)
    assert "mean: 48.137 to 48.13701" in wgants("distance", "a.csv", "b.csv", "--plot=where.png")


@pytest.mark.parametrize(
    ("name", "change", "what"),
    [
        ("mass", lambda x: x + 1e-6, "mean"),
        ("town", lambda x: x.mask(x.index < 40, "Lima"), "share of Lima"),
        ("urgent", lambda x: ~x, "share of"),
        ("sent", lambda x: x + pd.Timedelta(days=90), "mean"),
        ("n", lambda x: x.mask(x.index < 40), "share blank"),
        ("n", lambda x: x * np.nan, "share blank"),
        ("town", lambda x: None, "share blank"),
    ],
)
def test_it_finds_the_column_of_any_type(wgants, name, change, what):
    a, b = shipments(1), shipments(2, 150)
    assert not compare(a, b).different  # although the identifiers differ
    a.to_csv("a.csv", index=False)
    b.assign(**{name: change(b[name])}).to_csv("b.csv", index=False)
    result = json.loads(wgants("distance", "a.csv", "b.csv", "--json", "--plot=where.png"))
    assert (result["different"], list(result["columns"])) == (True, [name])
    assert result["columns"][name]["what"].startswith(what)
    assert list(result["not_tested"]) == ["id", "contact"]
    assert (result["distance"] is None) == (name == "n") == (result["no_distance"] is not None)
    assert Image.open("where.png").width >= 300
    assert what in wgants("distance", "a.csv", "b.csv")
    assert "already exists" in wgants.fails("distance", "a.csv", "b.csv", "--plot=where.png")


def test_the_distance_stays_on_the_numbers_in_their_own_units():
    a, b = shipments(1), shipments(2).assign(town="Oslo")
    found = compare(a, b, columns=["mass", "n", "town"])
    assert list(found.columns) == ["town"]
    assert found.distance == pytest.approx(ot.emd2([], [], cdist(a[["mass", "n"]], b[["mass", "n"]])))
    assert not compare(a, b, columns=["mass", "n"]).different


def test_blanks_and_size_leave_a_verdict_and_a_reason(capsys):
    a, b = np.random.default_rng(0).normal(size=(2, 21_000, 2))
    large = compare(a, b + 0.1)
    assert (large.different, large.distance, large.tested) == (True, None, (20_000, 20_000))
    assert "over the limit" in large.no_distance
    assert "a random 20,000 and 20,000 of the 21,000" in capsys.readouterr().err
    a[0, 0] = np.nan
    assert "NaN" in compare(a[:50], b[:50]).no_distance


def test_folders_past_the_limit_keep_their_sizes_and_say_what_was_tested(wgants, monkeypatch):
    monkeypatch.setattr(distances, "MAX_PAIRS", 100)
    monkeypatch.setattr(sides, "MAX_PICTURES", 6)
    Path("a").mkdir()
    for k in range(12):
        Image.new("L", (8, 8), 20 * k).save(f"a/{k}.png")
    result = json.loads(wgants("distance", "a", "a", "--image_size=8", "--json"))
    assert (result["size_a"], result["tested"], result["distance"]) == (12, [6, 6], None)
    assert "a random 6 and 6 of the 12 and 12" in wgants.stderr


def test_mistakes():
    a = shipments(1)
    for message, arguments in {
        "'lost', a missing or invalid number": (a, a.assign(n=["lost", *map(str, a.n[1:])])),
        "widths differ": (np.zeros((5, 2)), np.zeros((5, 8, 8))),
        "no samples": (np.zeros((0, 2)), np.zeros((5, 2))),
        "infinity": (np.full((2, 8, 8), np.inf), np.zeros((2, 8, 8))),
        "level must be": (a, a, 0),
        "no column 'weight'": (a, a, 0.05, ["weight"]),
    }.items():
        with pytest.raises(InputError, match=message):
            compare(*arguments)


def test_check_turns_the_verdict_into_a_status():
    a, b = np.random.default_rng(0).normal(size=(2, 50, 2))
    for name, x in (("a", a), ("b", b), ("c", b + 2)):
        np.save(name, x)
    for arguments, status in (("b.npy --check", 0), ("c.npy --check", 3), ("c.npy", 0)):
        run(*WGANTS_COMMAND, "distance", "a.npy", *arguments.split(), status=status)
    p_value = compare(a, b).p_value
    assert compare(a, b, level=p_value).different


def test_links_are_drawn():
    a = shipments(1).assign(n=lambda x: x.n + 200 * (x.town == "Oslo"))
    found = compare(a, a.assign(n=a.n.to_numpy()[::-1]))
    assert (found.only_links, set(found.links[0].columns)) == (True, {"n", "town"})
    assert found.plot().width >= 300


@pytest.mark.parametrize("space", ["pixels", JUDGE])
def test_blurred_photos_and_the_odd_one(wgants, space):
    extractor = None if space == JUDGE else space
    options = [f"--extractor={extractor}"] if extractor else []
    noise = np.random.default_rng(0).normal(size=(2, 40, 32, 32, 3))
    for name, images, width in (("a", noise[0], 1.0), ("b", noise[1], 1.3)):
        Path(name).mkdir()
        for k, image in enumerate(gaussian_filter(images, (0, width, width, 0))):
            Image.fromarray((128 + 30 * image / image.std()).clip(0, 255).astype("u1")).save(f"{name}/{k}.png")
    Image.new("RGB", (32, 32), "red").save("b/odd.png")
    result = json.loads(wgants("distance", "a", "b", "--image_size=32", "--json", "--plot=odd.png", *options))
    assert (result["space"], result["different"], result["unusual"]["b"][0]) == (space, True, "odd.png")
    assert result["columns"]["sharpness"]["a"] > result["columns"]["sharpness"]["b"]
    assert (result["extractor"], result["features"]) == (extractor, 3 * 32 * 32)


@pytest.mark.parametrize("recipe", ["table", "array", "digits"])
def test_evaluate_tests_the_samples(wgants, recipe):
    table = shipments(1, 1000).assign(n=lambda x: x.n % 2 * 100 + x.n)
    # An untrained table generator has the right marginals, but misses this dependency.
    table.assign(parity=np.where(table.n % 2, "odd", "even")).to_csv("a.csv", index=False)
    data = ["--data.path=a.csv"] * (recipe != "digits")
    wgants("fit", f"--config={recipe}/wgan_ts", *data, "--trainer.max_steps=1", "--trainer.limit_val_batches=0")
    result = json.loads(wgants("evaluate", only("runs/*/last.ckpt"), "--count=200", "--json"))
    assert result["different"] and result["p_value"] <= 0.01
    assert recipe != "digits" or "contrast" in result["columns"]
