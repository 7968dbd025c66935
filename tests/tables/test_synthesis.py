"""From a table to a synthetic one, through the command line and from Python."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, WGANTS_COMMAND, assert_same_state, method, only, quiet_trainer, read, run
from people import people
from PIL import Image

from lightning_wgants import WGANTS, evaluate, load, tasks
from lightning_wgants.datamodules import TableDataModule
from lightning_wgants.tasks.fitting import fit_with_flags

pytestmark = pytest.mark.xdist_group("synthesis")
REAL = people(4000)
SMALL = ("--data.batch_size=64", "--model.width=16", "--trainer.accelerator=cpu", "--scores.count=50")


def train_on_people(tmp_path_factory, max_steps):
    folder = tmp_path_factory.mktemp("people")
    REAL.to_csv(folder / "people.csv", index=False)
    options = {"data.path": folder / "people.csv", "data.batch_size": 256, "model.width": 64}
    options |= {"trainer.max_steps": max_steps, "trainer.default_root_dir": folder, "trainer.accelerator": "cpu"}
    return tasks.fit("table/wgan_ts", options=options).checkpoint


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """A converged run. Tests that use it have the marker `slow`."""
    return train_on_people(tmp_path_factory, 2000)


@pytest.fixture(scope="module")
def early_checkpoint(tmp_path_factory):
    return train_on_people(tmp_path_factory, 20)


@pytest.mark.slow
def test_the_same_kind_of_table_comes_out(checkpoint, wgants):
    assert wgants("sample", checkpoint, "--count=5000").strip() == "samples.csv"
    made, real = pd.read_csv("samples.csv"), pd.read_csv(checkpoint.parents[1] / "people.csv")
    assert made.remarks.isna().all()
    pd.testing.assert_series_equal(made.dtypes.drop("remarks"), real.dtypes.drop("remarks"))
    for name in ("age", "height", "mass", "gain", "salary", "joined"):
        assert made[name].dropna().between(real[name].min(), real[name].max()).all()
    assert (made.height == made.height.round(1)).all() and (made.gain % 25 == 0).all()
    assert (made.gain == 0).mean() == pytest.approx(0.8, abs=0.03)
    assert made.salary.isna().mean() == pytest.approx(0.3, abs=0.03)
    assert (made.salary.isna() != made.works).mean() > 0.95
    assert made.town.value_counts(normalize=True).to_dict() == pytest.approx(
        {"Oslo": 0.6, "Lima": 0.3, "Köln": 0.1}, abs=0.04
    )
    assert made.height.corr(made.mass) == pytest.approx(real.height.corr(real.mass), abs=0.03)
    assert made.user_id.is_unique and made.email.is_unique and not made.user_id.isin(real.user_id).any()
    assert not any(word in checkpoint.read_bytes() for word in (b"someone", b"asked about"))


def test_every_way_out_gives_the_same_rows(early_checkpoint, wgants):
    checkpoint = early_checkpoint
    frame = load(checkpoint).sample_table(300, seed=3)
    assert frame.columns.tolist() == REAL.columns.tolist() and frame.joined.dtype.kind == "M"
    pd.testing.assert_frame_equal(tasks.sample(checkpoint, count=300, seed=3), frame)
    for name, reader in (
        ("a.parquet", pd.read_parquet),
        ("a.tsv", lambda x: pd.read_csv(x, sep="\t", parse_dates=["joined"])),
    ):
        wgants("sample", checkpoint, "--count=300", "--seed=3", "--out", name)
        pd.testing.assert_frame_equal(reader(name).iloc[:, :-1], frame.iloc[:, :-1], check_dtype=False)
    assert "already exists" in wgants.fails("sample", checkpoint, "--out=a.parquet")
    assert ".csv" in wgants.fails("sample", checkpoint, "--out=a.npy")
    assert "sample_table" in wgants.fails("export", checkpoint, "--out=a.pt2")


def test_identifiers_stay_unique_in_a_long_file(early_checkpoint):
    made = pd.read_csv(tasks.sample(early_checkpoint, "long.csv", count=300_000), usecols=["user_id"])
    assert len(made) == made.user_id.nunique() == 300_000


@pytest.mark.slow
def test_a_fixed_column_takes_the_others_with_it(checkpoint, wgants):
    wgants("sample", checkpoint, "--count=500", "--out=a.csv", "--where", "works=false", "town=Köln")
    made = pd.read_csv("a.csv")
    assert len(made) == 500 and not made.works.any() and set(made.town) == {"Köln"} and made.salary.isna().mean() > 0.9
    module = load(checkpoint)
    for height in (160.0, 182.5):
        made = module.sample_table(200, 0, {"height": height})
        assert (made.height == height).all() and made.mass.mean() == pytest.approx(height - 100, abs=2)
    assert module.sample_table(200, 0, {"salary": None}).works.mean() < 0.1
    assert set(module.sample_table(20, 0, {"joined": "2021-02-03", "gain": 0}).joined) == {pd.Timestamp(2021, 2, 3)}
    for condition, message in (
        ("town=Paris", "Köln, Lima, Oslo"),
        ("twon=Oslo", "no column 'twon'"),
        ("age=300", "outside the range"),
        ("age=30.5", "integers"),
        ("age=", "never blank"),
        ("age", "COLUMN=VALUE"),
    ):
        assert message in wgants.fails("sample", checkpoint, "--where", condition)
    with pytest.raises(ValueError, match="generated rows have"):
        module.sample_table(100, 0, {"height": 150, "mass": 92, "age": 20})
    assert [path.name for path in Path().glob("*.csv")] == ["a.csv"]


@pytest.mark.slow
def test_evaluate_reports_and_draws(checkpoint, wgants):
    scores = json.loads(wgants("evaluate", checkpoint, "--json", "--target=works", "--plot=columns.png"))
    assert 0.4 < scores["detection"] < 0.7 and scores["correlation_error"] < 0.04 and scores["near_copies"] < 0.1
    assert scores["accuracy_reference"] == 1 and scores["accuracy"] > 0.95
    assert list(scores["column_errors"]) == REAL.columns[2:-1].tolist() and max(scores["column_errors"].values()) < 0.08
    assert Image.open("columns.png").width > 1000
    assert evaluate(checkpoint, target="mass")["r2"] > 0.75
    assert "  height  " in wgants("evaluate", checkpoint, "--count=200")
    assert "no column 'wages'" in wgants.fails("evaluate", checkpoint, "--target=wages")
    assert read(checkpoint.with_name("best.ckpt"))["callbacks"]["BestCheckpoint"]["measure"][0] == "quality/detection"


def tuning(checkpoint):
    options = {"data.path": "t.parquet", "data.types": {"age": "category"}, "model.init_from": checkpoint}
    return options | {"trainer.max_steps": 1, "trainer.default_root_dir": "tuned", "trainer.accelerator": "cpu"}


def test_fit_says_how_it_read_each_column(wgants):
    REAL[:200].to_parquet("t.parquet")
    wgants(
        "fit",
        "--config=table/wgan_ts",
        "--data.path=t.parquet",
        "--data.types={age: category}",
        "--trainer.max_steps=2",
        *SMALL,
    )
    lines = [" ".join(line.split()) for line in wgants.stderr.splitlines()]
    assert {"email identifier gets fresh values", "town category 3 levels", "height number to 0.1"} <= set(lines)
    assert any(line.startswith("age category") for line in lines)
    pd.concat([REAL[:400], REAL[:30].assign(town="Agra")]).to_parquet("t.parquet")
    wgants("fit", "--ckpt_path", only("runs/*/last.ckpt"), "--trainer.max_steps=3")
    assert "has changed" in wgants.stderr
    tuned = tasks.fit("table/wgan_ts", options=tuning(only("runs/*/last.ckpt")))
    assert tuned.module.space.bins == load(only("runs/*/last.ckpt")).space.bins
    REAL[:200].drop(columns="town").to_parquet("t.parquet")
    assert "town" in wgants.fails("fit", "--ckpt_path", only("runs/*/last.ckpt"), "--trainer.max_steps=4")


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "64-true"])
def test_every_method_trains_on_a_frame(name, precision):
    module = method(name, width=16)
    quiet_trainer(max_steps=3, precision=precision).fit(module, datamodule=TableDataModule(REAL[:150], batch_size=16))
    pd.testing.assert_series_equal(module.sample_table(5).dtypes, REAL.dtypes)


@pytest.mark.parametrize("columns", [["age"], ["town"], ["age", "mass"], ["town", "works"]])
def test_a_narrow_table(columns, wgants):
    REAL[:120].to_csv("t.csv", columns=columns, index=False)
    wgants("fit", "--config=table/wgan_ts", "--data.path=t.csv", "--trainer.max_steps=30", *SMALL)
    assert list(evaluate(only("runs/*/last.ckpt"), count=100)["column_errors"]) == columns


def test_a_resumed_run_is_the_same_and_two_ranks_are_one():
    REAL[:150].to_csv("t.csv", index=False)
    flags = ["--config=table/wgan_ts", "--data.path=t.csv", *SMALL, "--model.decay_steps=60"]

    def fitted(folder, *more, launch=lambda *words: fit_with_flags(list(words))):
        launch(*more, f"--trainer.default_root_dir={folder}")
        return only(f"{folder}/*/last.ckpt")

    whole, half = fitted("whole", *flags, "--trainer.max_steps=60"), fitted("half", *flags, "--trainer.max_steps=30")
    resumed = fitted("half", f"--ckpt_path={half}", "--trainer.max_steps=60")
    assert_same_state(read(resumed)["state_dict"], read(whole)["state_dict"])
    short = [*flags, "--trainer.max_steps=2", "--trainer.precision=64-true"]
    ranks = ["--trainer.devices=2", "--trainer.strategy=ddp", "--data.batch_size=32"]
    one, two = fitted("one", *short), fitted("two", *short, *ranks, launch=lambda *x: run(*WGANTS_COMMAND, "fit", *x))
    assert_same_state(load(one).generator.state_dict(), load(two).generator.state_dict(), 1e-6)


def test_feature_rows_can_be_written_as_a_table(wgants):
    REAL[["age", "mass"]].to_csv("t.csv", index=False)
    wgants("fit", "--config=array/wgan_ts", "--data.path=t.csv", "--trainer.max_steps=2", *SMALL)
    path = only("runs/*/last.ckpt")
    made = pd.read_csv(tasks.sample(path, "made.csv", count=50))
    assert made.columns.tolist() == ["age", "mass"]
    np.testing.assert_allclose(made, tasks.sample(path, count=50), 1e-6)
    assert "table recipe" in wgants.fails("sample", path, "--where=age=30", "--out=b.csv")
    with pytest.raises(ValueError, match="makes images"):
        WGANTS(sample_shape=(1, 8, 8)).sample_table(1)


def test_the_penguins(real_data):
    module, real = WGANTS(width=16), pd.read_csv(real_data / "tables" / "penguins.csv")
    quiet_trainer(max_steps=3).fit(module, datamodule=TableDataModule(real_data / "tables" / "penguins.csv"))
    made = pd.read_csv(tasks.sample(module, "made.csv", count=2000))
    pd.testing.assert_series_equal(made.dtypes.drop("Comments"), real.dtypes.drop("Comments"))
    assert made.Comments.isna().all() and not made["Individual ID"].isin(real["Individual ID"]).any()
    assert set(made.Sex.dropna()) == {"MALE", "FEMALE"} and made.Sex.isna().any()
