"""A sample's side follows from its content, and a run is never scored on what it trained on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_state, only, quiet_trainer, read
from PIL import Image
from torch.utils.data import DataLoader

from lightning_wgants import WGANTS, load, tasks
from lightning_wgants.datamodules import ArrayDataModule, GANDataModule, ImageFolderDataModule, split
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.readers.source import Source

ROWS = np.random.default_rng(0).normal(size=(400, 3)).round(4)


def contents(samples):
    return {row.tobytes() for row in samples.source.data[samples.members]}


def sides(rows):
    return tuple(map(contents, Samples.of(Source(rows)).split()))


def fit(path="rows.npy", steps=2, **options):
    return tasks.fit(
        "array/wgan_ts", options={"data.path": path, "trainer.max_steps": steps, "model.width": 4} | options
    )


def test_sorting_deleting_adding_and_copying_rows_moves_none():
    train, held_out = sides(ROWS)
    assert 25 < len(held_out) < 55
    for rows in (ROWS[ROWS[:, 0].argsort()], ROWS[::3], np.r_[ROWS + 1, ROWS], np.r_[ROWS, ROWS[::-1]]):
        now_train, now_held_out = sides(rows)
        assert not (now_train & now_held_out) | (train & now_held_out) | (held_out & now_train)


def test_neither_the_type_of_the_numbers_nor_the_sign_of_zero_matters():
    whole = np.random.default_rng(0).integers(-2, 3, size=(300, 6))
    forms = whole, whole.astype("f4"), whole.astype(">f8"), -(-whole.astype("f8") + 0.0)
    assert len({Samples.of(Source(rows)).split()[1].members.tobytes() for rows in forms}) == 1


def test_the_split_does_not_follow_data_drawn_from_the_first_seed():
    values = np.random.default_rng(0).random((5000, 1))
    assert values[Samples.of(Source(values)).split()[1].members].mean() == pytest.approx(0.5, abs=0.05)


def test_renaming_moving_copying_and_resaving_photos_moves_none():
    Path("a").mkdir()
    Path("b/deeper").mkdir(parents=True)
    for k, pixels in enumerate(np.random.default_rng(0).integers(256, size=(60, 8, 8, 3), dtype=np.uint8)):
        for name in (f"a/{k}.png", f"b/deeper/{99 - k}.bmp", f"b/copy of {k}.tif"):
            Image.fromarray(pixels).save(name)
    first, second = (ImageFolderDataModule(folder, 8) for folder in "ab")
    assert contents(first.held_out) == contents(second.held_out)
    assert len(second.held_out) == 2 * len(first.held_out) > 4


@pytest.mark.parametrize(("count", "held_out"), [(1, 0), (3, 0), (4, 2), (9, 2), (150_000, 10_000)])
def test_the_limits_on_the_held_out_part(count, held_out):
    assert len(Samples.of(Source(np.arange(count)[:, None] + 0.5)).split()[1]) == held_out


def test_a_common_value_is_never_kept_from_training():
    random = np.random.default_rng(0)
    for values in (2, 6, 30, 100):
        rows = np.r_[random.integers(values, size=(5000, 1)), 1000 + random.random((50, 1))]
        assert {row.tobytes() for row in rows[:5000]} <= sides(rows)[0]


@pytest.mark.parametrize("seed", range(30))
def test_no_sequence_of_edits_brings_a_trained_sample_into_the_scores(seed, monkeypatch):
    """Small limits and common values make the side depend on the set, so that only the record can keep it."""

    class Given(GANDataModule):
        def read(self):
            samples = Samples.of(Source(rows))
            own = Samples(samples.source, samples.members[5:]), Samples(samples.source, samples.members[:5])
            return own if seed % 3 == 0 else samples.split()

    monkeypatch.setattr(split, "MAX_HELD_OUT", 6)
    random, trained, record, space = np.random.default_rng(seed), set(), None, None
    for _ in range(5):
        rows = random.permutation(200)[: random.choice([12, 40, 200]), None] + 0.5
        rows = np.r_[rows, np.repeat(rows[-2:], random.choice([0, 15]), axis=0)]
        data = Given()
        data.follow(record, space)
        trained |= contents(data.train_set)
        assert not trained & contents(data.held_out)
        record, space = data.split_record, data.space


def test_a_change_is_named_and_reordering_is_none(wgants):
    np.save("rows.npy", ROWS)
    run = fit()
    scores = wgants("evaluate", run.checkpoint, "--json")
    for rows, message in (
        (np.r_[ROWS, ROWS[:7] + 9], "had 400 samples and now has 407, with at least 7 added."),
        (ROWS[20:], "now has 380, with at least 20 removed."),
        (np.r_[ROWS[1:], [[1, 2, 3]]], "1 added and 1 removed."),
    ):
        np.save("rows.npy", rows)
        wgants("evaluate", run.checkpoint)
        assert message in wgants.stderr
    wgants("fit", "--ckpt_path", run.checkpoint, "--trainer.max_steps=3", "--trainer.default_root_dir=later")
    assert wgants.stderr.count("The data has changed") == 1
    assert load(only("later/*/last.ckpt")).space.shift == run.module.space.shift
    np.save("rows.npy", ROWS[::-1])
    assert wgants("evaluate", run.checkpoint, "--json") == scores
    assert "changed" not in wgants.stderr


def test_a_run_resumes_bit_identical_on_reordered_rows():
    np.save("rows.npy", ROWS)
    whole, half = (fit(steps=steps, **{"model.decay_steps": 6}) for steps in (6, 3))
    np.save("rows.npy", ROWS[::-1])
    tasks.fit(ckpt_path=half.checkpoint, options={"trainer.max_steps": 6})
    assert_same_state(*(read(run.checkpoint)["state_dict"] for run in (whole, half)))


def test_training_rows_alone_cannot_be_scored_however_they_arrive(wgants):
    np.save("rows.npy", ROWS)
    run = fit()
    np.save("trained.npy", ROWS[ArrayDataModule("rows.npy").train_set.members])
    assert "certainly not trained on" in wgants.fails("evaluate", run.checkpoint, "--data.path=trained.npy")
    assert quiet_trainer().validate(load(run.checkpoint), ArrayDataModule("trained.npy"), verbose=False) == []
    np.save("other.npy", ROWS + 0.5)
    assert json.loads(wgants("evaluate", run.checkpoint, "--data.path=other.npy", "--json"))["real_samples"] > 20


def test_fine_tuning_holds_out_nothing_that_the_first_run_trained_on(monkeypatch):
    np.save("rows.npy", ROWS)
    with monkeypatch.context() as patch:
        patch.setattr(split, "MAX_HELD_OUT", 10)
        first, trained = fit(), contents(ArrayDataModule("rows.npy").train_set)
    data = ArrayDataModule("rows.npy")
    quiet_trainer(max_steps=1).fit(WGANTS(width=4, init_from=first.checkpoint), datamodule=data)
    assert len(data.held_out) == 10
    assert not trained & contents(data.held_out)


def test_the_same_rows_saved_another_way_are_never_taken_for_new_ones(wgants):
    np.save("rows.npy", ROWS)
    run = fit()
    np.save("rows.npy", ROWS.astype(np.float32))
    assert tasks.evaluate(run.checkpoint)["real_samples"] == len(sides(ROWS)[1])
    np.save("rows.npy", ROWS.round(2))
    assert "saved another way" in wgants.fails("evaluate", run.checkpoint)
    np.save("rows.npy", np.random.default_rng(1).normal(size=ROWS.shape))
    assert tasks.evaluate(run.checkpoint)["real_samples"] > 20


def test_nor_are_recompressed_photos_or_those_under_another_range(wgants):
    small = np.random.default_rng(0).integers(256, size=(80, 2, 2, 3), dtype=np.uint8)
    photos = [Image.fromarray(pixels).resize((16, 16)) for pixels in small]
    for suffix in ("png", "jpg"):
        Path(suffix).mkdir()
        for k, photo in enumerate(photos):
            photo.save(f"{suffix}/{k}.{suffix}", quality=90)
    run = tasks.fit("folder/wgan_ts", options={"data.path": "png", "data.image_size": 8, "trainer.max_steps": 1})
    assert "saved another way" in wgants.fails("evaluate", run.checkpoint, "--data.path=jpg", "--extractor=raw")
    np.save("deep.npy", np.stack(photos).astype(np.uint16) * 15)
    run = fit("deep.npy", **{"data.value_range": [0, 4095]})
    assert "value_range" in wgants.fails("evaluate", run.checkpoint, "--data.value_range=[0,4000]")


@pytest.mark.parametrize("first", [ROWS[:10], np.random.default_rng(0).integers(4, size=(2000, 3))])
def test_the_limits_hold_when_a_small_runs_data_grows(first):
    np.save("rows.npy", first)
    record = ArrayDataModule("rows.npy").split_record
    for count in (4000, 150_000):
        np.save("rows.npy", np.r_[first, np.random.default_rng(1).normal(size=(count, 3))])
        data = ArrayDataModule("rows.npy")
        data.follow(record)
        assert len(data.held_out) == pytest.approx(min(count / 10, 10_000), rel=0.2)
        assert len(data.split_record["split"]["trained"]) < 20


def test_fine_tuning_on_training_rows_alone_holds_out_none(capsys):
    np.save("rows.npy", ROWS)
    first = fit()
    np.save("few.npy", ROWS[ArrayDataModule("rows.npy").train_set.members[:15]])
    second = fit("few.npy", **{"model.init_from": first.checkpoint})
    assert "Nothing can be held out" in capsys.readouterr().err
    assert "quality" not in (second.folder / "metrics.csv").read_text()
    first.checkpoint.unlink()
    tasks.fit(ckpt_path=second.checkpoint, options={"trainer.max_steps": 3})


def test_training_on_a_plain_loader_voids_the_record():
    np.save("rows.npy", ROWS)
    module = load(fit().checkpoint)
    quiet_trainer(max_steps=1).fit(module, DataLoader(ROWS, 50))
    assert module.split_record is None


def test_the_checkpoint_lists_no_sample():
    np.save("rows.npy", ROWS)
    record = load(fit().checkpoint).split_record
    assert record["split"] == {"cut": 2**64 // 10, "trained": [], "held": [], "by_content": True}
    assert len(record["fingerprint"]["counts"]) <= len(ROWS) / 4


def test_a_record_set_on_other_held_out_data_does_not_block_the_best_checkpoint():
    np.save("rows.npy", ROWS)
    run = fit()
    np.save("rows.npy", 100 * ROWS)
    shutil.copy(run.folder / "best.ckpt", "first.ckpt")
    tasks.fit(ckpt_path=run.checkpoint, options={"trainer.max_steps": 3})
    assert [read(path)["global_step"] for path in ("first.ckpt", run.folder / "best.ckpt")] == [2, 3]
