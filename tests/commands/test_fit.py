import csv
import os
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import FORMAT_1, WGANTS_COMMAND, assert_same_state, only, read, run
from PIL import Image

from lightning_wgants import load
from lightning_wgants.datamodules import ArrayDataModule, GANDataModule
from lightning_wgants.datamodules.samples import Samples
from lightning_wgants.experiments import recipes
from lightning_wgants.readers.source import Source
from lightning_wgants.tasks.fitting.builder import FitCLI
from lightning_wgants.tasks.fitting.plan import make_plan

TOY = ["fit", "--config=gaussians/wgan_ts", "--model.width=8", "--trainer.limit_val_batches=0"]


def column(name):
    rows = csv.DictReader(only("runs/*/metrics.csv").read_text().splitlines())
    return {int(row["step"]): float(row[name]) for row in rows if row[name]}


def test_the_bare_command_writes_one_folder_without_a_warning():
    output = run(*WGANTS_COMMAND, "fit", "--trainer.max_steps=60", fork=False)
    folder = only("runs/*")
    assert {path.name for path in folder.iterdir()} == {
        *("config.yaml", "metrics.csv", "curves.png", "pictures", "last.ckpt", "best.ckpt")
    }
    assert all(
        line.split()[0] in ("Training", "step", "Checkpoint:", "Curves:", "Pictures:") for line in output.splitlines()
    )
    assert output.split()[-1] == str(folder.resolve() / "pictures")
    assert list(column("distance/reference")) == [50, 60]
    assert load(folder / "last.ckpt").sample(2).shape == (2, 1, 28, 28)


def shipped():
    """Every part of every recipe, at least once."""
    parts = recipes.parts()
    for prefix, family in (("", parts), ("paper/", parts["paper"])):
        data, methods = list(family["data"]), list(family["methods"])
        for k in range(max(len(data), len(methods))):
            yield [f"--config={prefix}{data[k % len(data)]}/{methods[k % len(methods)]}"]
    yield ["--config=large", "--config=folder/wgan_ts"]


@pytest.mark.parametrize("configs", list(shipped()), ids=" ".join)
def test_recipes_train(configs, wgants, monkeypatch):
    name = configs[-1].split("/")[-2].removeprefix("--config=")
    if name == "table":
        Path("t.csv").write_text("x,kind\n" + "".join(f"{k},{'ab'[k % 2]}\n" for k in range(30)))
        configs += ["--data.path=t.csv"]
    elif name not in ("gaussians", "digits"):  # reading is tested elsewhere
        pixels = np.random.default_rng(0).integers(256, size=(20, 3, 16, 16), dtype=np.uint8)
        splits = Samples.of(Source(pixels)).split()
        monkeypatch.setattr(GANDataModule, "_splits", splits)
        configs += ["--data.path=nowhere"]
    wgants(
        "fit",
        *configs,
        "--trainer.max_steps=1",
        "--data.batch_size=2",
        "--model.width=2",
        "--trainer.limit_val_batches=0",
    )
    assert load(only("runs/*/last.ckpt")).sample(2).isfinite().all()


def test_the_listing_is_what_the_manual_promises(wgants):
    manual = "".join((Path(__file__).parents[2] / "docs" / page).read_text() for page in ("data.md", "method.md"))
    rows = re.findall(r"^\| ((?:`\w+`(?:, )?)+) \| ((?:`\w*(?:DataModule|GAN\w*)`(?:, )?)+) \|", manual, re.MULTILINE)
    classes = {
        name: kind
        for names, kinds in rows
        for name, kind in zip(*(re.findall(r"\w+", x) for x in (names, kinds)), strict=True)
    }
    data, methods = (
        [name for name in classes if ("DataModule" in classes[name]) == wanted] for wanted in (True, False)
    )
    assert (len(data), len(methods)) == (9, 7)
    expected = [f"{d}/{m}" for d in data for m in methods]
    expected += [f"paper/{d}/{m}" for d in ("mnist", "cifar10", "lsun") for m in methods if m != "rpgan"]
    assert sorted(wgants("recipes").split()) == sorted(expected)
    for name in expected:
        parts = [recipes.recipe(name)[key]["class_path"].rpartition(".")[2] for key in ("data", "model")]
        assert parts == [classes[part] for part in name.split("/")[-2:]]


def test_the_help_shows_the_chosen_classes_options(wgants, capsys):
    with pytest.raises(SystemExit):
        wgants("fit", "--config=folder/wgan_ts", "--model", "WGANGP", "--help_all")
    words = capsys.readouterr().out.split()
    assert {"--model.penalty_interval=4", "--model.ema=0.995", "--data.path", "--data.batch_size"} <= set(words)


def test_the_short_help_fits_a_screen_and_its_options_exist(wgants):
    lines = wgants("fit", "--help").splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    flags = [word for line in lines if line.startswith("  --") for word in line.split()[:2]]
    flags[1], flags[flags.index("CKPT")] = "folder/wgan_ts", str(FORMAT_1 / "photos-rpgan.ckpt")
    flags += ["--data.path=.", "--trainer.logger=false", "--trainer.strategy=ddp_spawn"]
    assert FitCLI(flags, make_plan(flags)).datamodule.size == (128, 128)


def test_recipes_come_first_wherever_they_stand():
    Path("mine.yaml").write_text("model: {init_args: {ema: 0.5}}\ntrainer: {max_steps: 7}")
    arguments = ["--model.learning_rate=0.25", "--config", "mine.yaml", "--config", "paper/mnist/wgan_gp"]
    cli = FitCLI(arguments, make_plan(arguments))
    assert (cli.model.hparams.learning_rate, cli.model.ema, cli.model.critic_steps) == (0.25, 0.5, 5)
    assert (cli.trainer.max_steps, cli.datamodule.size) == (7, (64, 64))


def test_a_runs_config_repeats_it_and_never_silently_beats_a_recipe(wgants):
    wgants(*TOY, "--trainer.max_steps=2")
    config = only("runs/*/config.yaml")
    wgants("fit", "--config", config)
    assert_same_state(*(read(path)["state_dict"] for path in Path().glob("runs/*/last.ckpt")))
    assert "would override" in wgants.fails("fit", "--config", config, "--config=gaussians/wgan_gp")


def test_a_methods_help_is_short(wgants, capsys):
    with pytest.raises(SystemExit):
        wgants("fit", "--model.help", "WGANTS")
    text = capsys.readouterr().out
    assert "--model.penalty_target" in text
    assert len(text.splitlines()) < 200


def test_batches_that_could_share_samples_give_no_reference(wgants):
    np.save("x.npy", np.random.default_rng(0).normal(size=(22, 3)))
    assert len(ArrayDataModule("x.npy").train_set) == 20
    data = ["--config=array/wgan_ts", "--data.path=x.npy", "--data.batch_size=8"]
    wgants("fit", *data, "--trainer.max_steps=7", "--trainer.log_every_n_steps=1", "--trainer.limit_val_batches=0")
    assert list(column("distance/reference")) == [2, 5, 7]


def test_own_photos_train_resume_from_elsewhere_and_fine_tune(wgants):
    Path("photos").mkdir()
    for k in range(5):
        Image.new("RGB", (30, 20 + k), (40 * k, 0, 0)).save(f"photos/{k}.jpg")
    photos = ["fit", "--config=folder/wgan_ts", "--data.path=photos", "--data.image_size=[12,18]"]
    wgants(
        *photos,
        "--trainer.max_steps=2",
        "--model.width=4",
        "--trainer.callbacks=EarlyStopping",
        "--trainer.callbacks.monitor=loss/critic",
    )
    last = only("runs/*/last.ckpt").resolve()
    wgants(*photos, "--trainer.max_steps=1", "--trainer.default_root_dir=tuned", "--model.init_from", last)
    assert read(only("tuned/*/last.ckpt"))["hyper_parameters"]["width"] == 4
    os.chdir("photos")
    wgants("fit", "--ckpt_path", last, "--trainer.max_steps=3")
    assert load(last).critic_updates == 3
    assert load(last).sample(1).shape == (1, 3, 12, 18)


def test_changes_on_resuming_take_effect_or_are_refused(wgants):
    wgants(*TOY, "--trainer.max_steps=4", "--trainer.log_every_n_steps=1", "--model.learning_rate=0.01")
    resume = ["fit", "--ckpt_path", only("runs/*/last.ckpt")]
    assert "--trainer.max_steps 8" in wgants.fails(*resume)
    for change in ("--model.width=9", "--model=WGANGP", "--seed_everything=1", "--model.optimizer=adam"):
        assert "cannot change" in wgants.fails(*resume, "--trainer.max_steps=8", change)
    Path("earlier").write_bytes(resume[-1].read_bytes())
    wgants(*resume, "--trainer.max_steps=8", "--model.learning_rate=0.02", "--model.betas=[0.5,0.9]")
    assert list(column("learning_rate").values()) == [0.01, 0.01, 0.01, 0.005, 0.02, 0.015, 0.01, 0.005]
    assert read(resume[-1])["optimizer_states"][0]["param_groups"][0]["betas"] == (0.5, 0.9)
    assert yaml.safe_load(only("runs/*/config.yaml").read_text())["trainer"]["max_steps"] == 8

    earlier = Path("earlier").rename(resume[-1].with_name("best.ckpt"))
    wgants("fit", "--ckpt_path", earlier, "--trainer.max_steps=5")
    assert sorted(read(path)["global_step"] for path in Path().glob("runs/*/last.ckpt")) == [5, 8]


@pytest.mark.parametrize("flag", ["check_val_every_n_epoch=1", "val_check_interval=00:00:00:00", "min_epochs=1"])
def test_a_run_limited_by_epochs_is_scored(flag, wgants):
    limits = ["--trainer.max_epochs=1", "--trainer.limit_train_batches=3", f"--trainer.{flag}"]
    wgants("fit", "--config=gaussians/wgan_ts", "--scores.count=50", *limits)
    assert 3 in column("quality/fid")


def test_extending_past_the_decay_and_swapping_columns_are_refused(wgants):
    Path("t.csv").write_text("x,y\n" + "".join(f"{k * 7 % 5}.5,{k * k}\n" for k in range(9)))
    wgants("fit", "--config=array/wgan_ts", "--data.path=t.csv", "--model.decay_steps=2", "--trainer.max_steps=2")
    last, swapped = only("runs/*/last.ckpt"), "--data.columns=[y,x]"
    assert "decay_steps" in wgants.fails("fit", "--ckpt_path", last, "--trainer.max_steps=4")
    assert "trained on the columns" in wgants.fails("fit", "--ckpt_path", last, "--trainer.max_steps=4", swapped)
    assert "trained on the columns" in wgants.fails("evaluate", last, swapped)


def test_a_run_that_used_up_its_time_says_so(wgants):
    wgants(*TOY, "--trainer.max_time=00:00:00:01")
    assert "max_time" in wgants.fails("fit", "--ckpt_path", only("runs/*/last.ckpt"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config=mnist/wgants"], "Did you mean mnist/wgan_ts"),
        (["--config=folder/wgan_ts"], "Pass --data.path"),
        (["--config=folder/wgan_ts", "--data.path=absent"], "absent does not exist"),
        (["--config=folder/wgan_ts", "--data.path=.", "--data.image_size=4"], "from 8 to 512"),
        (["--config=array/wgan_ts", "--data.path=."], "not a .npy"),
        (["--config=lsun/wgan_ts", "--data.path=."], "bedroom_train_lmdb"),
        (["--data.path=photos"], "--config folder/wgan_ts"),
        (["--model.learning_rat=1"], "learning_rat"),
        (["--trainer.max_stps=1"], "max_stps"),
        (["--model.cost=l3"], "l3"),
        (["--data.batch_size=0"], "batch_size must be positive"),
        (["--model=WGAN_GP"], "no method WGAN_GP"),
        (["--trainer.logger=wandb"], "use WandbLogger"),
        (["--max_steps", "2"], "--trainer.max_steps"),
        (["--model.width"], "has no value"),
        (["--config", __file__], "not valid YAML"),
        (["--best.monitor=fid"], "Did you mean quality/fid"),
        (["--trainer.val_check_interval=0"], "must be positive"),
        (["--trainer.strategy=dpp"], "dpp"),
        (["--trainer.accumulate_grad_batches=0"], "accumulate_grad_batches"),
        (["--trainer.gradient_clip_val=-1"], "gradient_clip_val"),
    ],
)
def test_mistakes_get_a_short_message_and_leave_nothing(arguments, message, wgants):
    assert message in wgants.fails("fit", *arguments)
    assert not list(Path().iterdir())
