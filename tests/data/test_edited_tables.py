"""After a table is edited, a run is scored only on rows that it provably never trained on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lightning_wgants import load, tasks
from lightning_wgants.datamodules import ArrayDataModule, ImageFolderDataModule, TableDataModule
from lightning_wgants.datamodules.histograms import compute_histograms, have_common_rows
from lightning_wgants.errors import InputError

pytestmark = pytest.mark.xdist_group("edited_tables")
DATA_MODULES = {"table": TableDataModule, "array": ArrayDataModule}
QUICK_FIT = {"trainer.max_steps": 1, "model.width": 4, "trainer.limit_val_batches": 0}


def make_table(row_count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(50, 10, (row_count, 3)).round(2), columns=["x", "y", "z"])
    return table.assign(region=rng.choice(["NA", "EU", "APAC"], row_count))


TABLE = make_table(1000, 0)
NEW_ROWS = make_table(300, 1).set_axis(range(1000, 1300))
# Each edit keeps the index, which identifies the original row.
PROVABLE_EDITS = {
    "rows appended": pd.concat([TABLE, NEW_ROWS]),
    "rows inserted": pd.concat([TABLE[:400], NEW_ROWS, TABLE[400:]]),
    "a few rows added and sorted": pd.concat([TABLE, NEW_ROWS[:20]]).sort_values("x"),
    "a few rows removed": TABLE[30:],
    "a few cells corrected": TABLE.assign(x=TABLE.x + (TABLE.index % 25 == 0)),
}
UNPROVABLE_EDITS = {
    "a column rounded and a row appended": pd.concat([TABLE.assign(x=TABLE.x.round(1)), NEW_ROWS[:1]]),
    "a column rescaled": TABLE.assign(x=TABLE.x * 1000),
    "all columns rounded and rows removed": TABLE.round(0)[300:],
    "half of a column clipped and rows appended": pd.concat([TABLE.assign(y=TABLE.y.clip(upper=50)), NEW_ROWS]),
}


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    directory = tmp_path_factory.mktemp("edited_tables")
    TABLE.to_csv(directory / "table.csv", index=False)
    options = QUICK_FIT | {"data.path": directory / "table.csv", "trainer.default_root_dir": directory}
    return {recipe: tasks.fit(f"{recipe}/wgan_ts", options=options).checkpoint for recipe in DATA_MODULES}


def get_training_indices(recipe):
    TABLE.to_csv("original.csv", index=False)
    return set(DATA_MODULES[recipe]("original.csv").train_set.members)


def get_held_out_indices(recipe, checkpoint_path, table):
    table.to_csv("edited.csv", index=False)
    data = DATA_MODULES[recipe]("edited.csv")
    module = load(checkpoint_path)
    data.follow(module.split_record, module.space)
    return set(table.index[data.held_out.members])


@pytest.mark.parametrize("recipe", DATA_MODULES)
@pytest.mark.parametrize("edit", PROVABLE_EDITS)
def test_a_small_edit_keeps_the_unchanged_held_out_rows(recipe, edit, checkpoints):
    held_out_indices = get_held_out_indices(recipe, checkpoints[recipe], PROVABLE_EDITS[edit])
    assert len(held_out_indices) > 50
    assert not held_out_indices & get_training_indices(recipe)


@pytest.mark.parametrize("recipe", DATA_MODULES)
@pytest.mark.parametrize("edit", UNPROVABLE_EDITS)
def test_evaluate_refuses_a_table_whose_rows_it_cannot_recognize(recipe, edit, checkpoints, wgants):
    UNPROVABLE_EDITS[edit].to_csv("edited.csv", index=False)
    assert "certainly not trained on" in wgants.fails("evaluate", checkpoints[recipe], "--data.path=edited.csv")


def test_evaluate_refuses_when_an_empty_cell_changes_what_other_cells_mean(checkpoints, wgants):
    pd.concat([TABLE, NEW_ROWS[:1].assign(region="")]).to_csv("edited.csv", index=False)
    assert "certainly not trained on" in wgants.fails("evaluate", checkpoints["table"], "--data.path=edited.csv")


def test_a_run_resumed_on_an_edited_table_holds_out_only_proven_rows_and_stores_no_row_key(checkpoints):
    edited = PROVABLE_EDITS["a few cells corrected"]
    expected_indices = get_held_out_indices("table", checkpoints["table"], edited)
    options = {"data.path": "edited.csv", "trainer.max_steps": 2, "trainer.default_root_dir": "resumed"}
    run = tasks.fit(ckpt_path=checkpoints["table"], options=options)
    assert get_held_out_indices("table", run.checkpoint, edited) == expected_indices
    assert get_held_out_indices("table", run.checkpoint, pd.concat([edited, NEW_ROWS[:5]])) <= expected_indices
    assert run.module.split_record["split"]["trained"] == []


@pytest.mark.parametrize(
    ("table", "has_held_out_rows"),
    [
        (make_table(1000, 2), True),
        (UNPROVABLE_EDITS["a column rescaled"], False),
        (TABLE.assign(x=TABLE.x * 2.54, y=TABLE.y * 1.8 + 32, z=TABLE.z / 1000), False),
        (pd.concat([TABLE.round(1), NEW_ROWS]), False),
        (pd.concat([TABLE.round(0), NEW_ROWS]), False),
    ],
)
def test_fine_tuning_holds_out_unrelated_rows_but_not_edited_ones(table, has_held_out_rows, checkpoints):
    table.to_csv("next.csv", index=False)
    run = tasks.fit(
        "table/wgan_ts", options=QUICK_FIT | {"data.path": "next.csv", "model.init_from": checkpoints["table"]}
    )
    assert bool(get_held_out_indices("table", run.checkpoint, table)) == has_held_out_rows


@pytest.mark.parametrize("row_count", [30, 100, 200, 1000])
def test_independent_samples_are_not_taken_for_edited_rows(row_count):
    rng = np.random.default_rng(0)
    for _ in range(50):
        before, now = (compute_histograms(rng.lognormal(size=(row_count, 8))) for _ in range(2))
        assert not have_common_rows(before, now, significance_level=1e-4)


@pytest.mark.parametrize("table", [TABLE.assign(w=TABLE.x / 3), TABLE.drop(columns="z")])
def test_evaluate_raises_input_error_after_a_column_is_added_or_dropped(table, checkpoints):
    table.to_csv("edited.csv", index=False)
    with pytest.raises(InputError, match="trained on the columns"):
        tasks.evaluate(checkpoints["table"], TableDataModule("edited.csv"))


def test_appended_edited_copies_are_not_held_out_before_or_after_resuming(checkpoints):
    expected_indices = set(TABLE.index) - get_training_indices("table")
    grown = pd.concat([TABLE, TABLE.assign(x=TABLE.x + 0.001)], ignore_index=True)
    assert get_held_out_indices("table", checkpoints["table"], grown) == expected_indices
    options = {"data.path": "edited.csv", "trainer.max_steps": 2, "trainer.default_root_dir": "resumed"}
    run = tasks.fit(ckpt_path=checkpoints["table"], options=options)
    assert run.module.split_record["split"]["trained"] == []
    for table in (grown, pd.concat([grown, NEW_ROWS], ignore_index=True)):
        assert get_held_out_indices("table", run.checkpoint, table) == expected_indices
    assert get_held_out_indices("table", run.checkpoint, grown.sort_values("x")) <= expected_indices


def test_evaluate_refuses_a_changed_table_with_pseudonyms():
    table = TABLE.assign(city=[f"city{index % 100}" for index in TABLE.index])
    table.to_csv("table.csv", index=False)
    checkpoint_path = tasks.fit("table/wgan_ts", options=QUICK_FIT | {"data.path": "table.csv"}).checkpoint
    assert tasks.evaluate(checkpoint_path, count=2000)["column_errors"]["city"] < 0.3
    pd.concat([table, NEW_ROWS.assign(city="city7")]).to_csv("table.csv", index=False)
    with pytest.raises(InputError, match="city cannot be mapped to pseudonyms"):
        tasks.evaluate(checkpoint_path)


def test_an_array_with_one_edited_column_holds_out_no_training_row():
    rows = TABLE[["x", "y", "z"]].to_numpy()
    np.save("rows.npy", rows)
    original = ArrayDataModule("rows.npy")
    record = original.split_record
    np.save("edited.npy", np.r_[rows * [2, 1, 1], rows[:100] + 100])
    edited = ArrayDataModule("edited.npy")
    edited.follow(record, original.space)
    assert len(edited.held_out) == 0


def test_recompressed_images_with_one_more_hold_out_nothing():
    pixels = np.random.default_rng(0).integers(256, size=(81, 2, 2, 3), dtype=np.uint8)
    for suffix, count in (("png", 80), ("jpg", 81)):
        Path(suffix).mkdir()
        for index in range(count):
            Image.fromarray(pixels[index]).resize((16, 16)).save(f"{suffix}/{index}.{suffix}", quality=90)
    recompressed = ImageFolderDataModule("jpg", 8)
    recompressed.follow(ImageFolderDataModule("png", 8).split_record)
    assert len(recompressed.held_out) == 0
