import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import only, quiet_trainer, read
from lightning import Trainer
from torch import nn
from torch.utils.data import DataLoader

from lightning_wgants import WGANGP, WGANTS, load
from lightning_wgants.callbacks import BestCheckpoint
from lightning_wgants.datamodules import DigitsDataModule, GaussiansDataModule

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_plain_trainer_gets_a_safe_checkpoint():
    module = WGANTS(width=np.int64(4), learning_rate=np.float64(1e-3))  # as in a sweep over np.logspace
    Trainer(max_steps=3, accelerator="cpu").fit(module, datamodule=DigitsDataModule())
    path = only("lightning_logs/*/last.ckpt")
    for loaded in (load(path), WGANTS.load_from_checkpoint(path)):
        assert torch.equal(loaded.sample(4, seed=1), module.sample(4, seed=1))
    with pytest.raises(ValueError, match="Cannot resume a run of WGANTS"):
        quiet_trainer(max_steps=4).fit(WGANGP(width=4), datamodule=DigitsDataModule(), ckpt_path=path)


def test_own_networks_must_be_supplied_and_the_critic_only_if_it_is_used():
    module = WGANTS(generator=nn.Linear(3, 2), critic=nn.Linear(2, 1), latent_shape=(3,))
    trainer = quiet_trainer(max_steps=2)
    trainer.fit(module, DataLoader(torch.randn(8, 2), 4))
    trainer.save_checkpoint("own.ckpt")
    with pytest.raises(ValueError, match=r"load\(path, generator="):
        load("own.ckpt")
    loaded = load("own.ckpt", generator=nn.Linear(3, 2))
    assert torch.equal(loaded.sample(4, seed=0), module.sample(4, seed=0))
    with pytest.raises(ValueError, match=r"load\(path, critic="):
        loaded.score(torch.zeros(1, 2))


@pytest.fixture
def planted(monkeypatch):
    """A module that leaves a file behind when it is imported."""
    Path("planted.py").write_text(
        "import pathlib, torch\npathlib.Path('imported').touch()\nclass Net(torch.nn.Linear): pass\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("planted", None)


@pytest.mark.parametrize(
    "trainer",
    [
        {"callbacks": [{"class_path": "planted.Net"}]},
        {"callbacks": ["planted.Net"]},
        {"logger": "planted.Net"},
        {"logger": '{"class_path": "planted.Net"}'},
        {
            "strategy": {
                "class_path": "lightning.pytorch.strategies.DDPStrategy",
                "init_args": {"ddp_comm_hook": "planted.Net"},
            }
        },
    ],
)
def test_resuming_imports_no_class_unasked(trainer, planted, wgants):
    checkpoint = read(FIXTURES / "format-1" / "digits.ckpt")
    checkpoint["wgants_run"]["config"]["trainer"] |= trainer
    torch.save(checkpoint, "edited.ckpt")
    assert "--trust" in wgants.fails("fit", "--ckpt_path=edited.ckpt")
    assert not Path("imported").exists()


@pytest.mark.parametrize("option", ["config", "data", "trainer"])
def test_a_checkpoint_cannot_point_to_a_file_of_options(option, planted, wgants):
    Path("more").write_text("class_path: planted.Net\ncallbacks: [planted.Net]\ntrainer: {callbacks: [planted.Net]}")
    checkpoint = read(FIXTURES / "format-1" / "digits.ckpt")
    checkpoint["wgants_run"]["config"][option] = "more"
    torch.save(checkpoint, "edited.ckpt")
    for command in (["fit", "--ckpt_path"], ["evaluate"])[: 1 + (option == "data")]:
        assert "points to the file" in wgants.fails(*command, "edited.ckpt")
    assert not Path("imported").exists()


class Bomb:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_no_extractors_weights_run_code(wgants, monkeypatch):
    from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3

    file = Path("hub/checkpoints", URL_INCEPTION_V3.rpartition("/")[2])
    file.parent.mkdir(parents=True)
    torch.save({"weight": Bomb()}, file)
    monkeypatch.setenv("TORCH_HOME", str(Path.cwd()))
    checkpoint = read(FIXTURES / "format-1" / "digits.ckpt")
    for name in ("inception", f"inception:{file}"):
        checkpoint["wgants_run"]["config"]["scores"]["extractor"] = name
        torch.save(checkpoint, "edited.ckpt")
        assert "pickled" in wgants.fails(
            "fit", "--ckpt_path=edited.ckpt", "--trainer.max_steps=99", "--trainer.limit_val_batches=1"
        )
        assert "pickled" in wgants.fails("evaluate", "edited.ckpt", f"--extractor={name}")
    assert not Path("ran").exists()


def test_lightnings_own_ways_of_loading_run_no_code(planted, monkeypatch):
    checkpoint = read(FIXTURES / "format-1" / "digits.ckpt")
    planting = {"_instantiator": "lightning.pytorch.cli.instantiate_module", "critic": {"class_path": "planted.Net"}}
    for key in ("hyper_parameters", "hparams"):
        torch.save(checkpoint | {key: checkpoint["hyper_parameters"] | planting}, "edited.ckpt")
        with pytest.raises(ValueError, match="critic must be a"):
            WGANTS.load_from_checkpoint("edited.ckpt")
    assert not Path("imported").exists()

    monkeypatch.setenv("TORCH_HOME", str(Path.cwd()))
    monkeypatch.setattr("torch.hub.download_url_to_file", lambda url, file, *_, **__: torch.save(Bomb(), file))
    with pytest.raises(pickle.UnpicklingError):
        WGANTS.load_from_checkpoint("http://127.0.0.1/never-fetched.ckpt")
    assert not Path("ran").exists()


def test_classes_named_on_the_command_line_load_once_they_are_trusted(planted, wgants):
    network = {"class_path": "planted.Net", "init_args": {"in_features": 64, "out_features": 2}}
    wgants("fit", "--config=gaussians/wgan_ts", "--trainer.max_steps=1", "--model.generator", json.dumps(network))
    path = only("runs/*/last.ckpt")
    del sys.modules["planted"]
    Path("imported").unlink()
    assert "--trust planted.Net" in wgants.fails("sample", path)
    checkpoint = read(path)
    checkpoint["wgants"]["method"] = "planted.Net"
    torch.save(checkpoint, "method.ckpt")
    with pytest.raises(ValueError, match="trust"):
        load("method.ckpt")
    assert not Path("imported").exists()
    assert load(path, trust=["planted"]).sample(3).shape == (3, 2)


def test_files_that_cannot_be_used_are_named_for_what_they_are(wgants):
    whole = (FIXTURES / "format-1" / "digits.ckpt").read_bytes()
    Path("cut.ckpt").write_bytes(whole[: len(whole) // 2])
    Path("flipped.ckpt").write_bytes(whole[:-9000] + bytes(500) + whole[-8500:])
    torch.save({"state_dict": {}}, "foreign.ckpt")
    torch.save(nn.Linear(1, 1), "pickled.ckpt")
    torch.save({"wgants": {"format": 4}}, "newer.ckpt")
    messages = {
        "cut": "truncated",
        "flipped": "damaged",
        "foreign": "not a lightning-wgants",
        "pickled": "pickled",
    }
    for name, message in {**messages, "newer": "Upgrade", "absent": "does not exist"}.items():
        assert message in wgants.fails("sample", f"{name}.ckpt")
        assert message in wgants.fails("fit", f"--ckpt_path={name}.ckpt")


@pytest.mark.parametrize(("monitor", "best"), [("quality/fid", 2), ("quality/recall", 3)])
def test_the_best_checkpoint_follows_its_score(monitor, best):
    class Scored(WGANTS):
        def on_validation_epoch_end(self):
            self.log(monitor, [5.0, 1.0, 9.0, 2.0][self.global_step - 1])

    trainer = quiet_trainer(
        max_steps=4, val_check_interval=1, enable_checkpointing=True, callbacks=[BestCheckpoint(monitor)]
    )
    trainer.fit(Scored(width=4), datamodule=GaussiansDataModule())
    assert read(only("*/best.ckpt"))["global_step"] == best


def test_a_pixel_distance_cannot_pick_the_best(wgants):
    assert "blur" in wgants.fails("fit", "--best.monitor=held_out/wasserstein")
