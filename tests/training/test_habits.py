"""What Lightning's users expect of a module."""

import io
from collections import UserDict

import numpy as np
import pytest
import torch
from helpers import METHODS, AfterBatch, assert_same_state, method, only, quiet_trainer, read
from lightning.pytorch.loggers import TensorBoardLogger
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, SubsetRandomSampler

from lightning_wgants import WGANTS, load
from lightning_wgants.batches import unpack
from lightning_wgants.callbacks import HeldOutDistance, QualityScores, SampleGrid
from lightning_wgants.datamodules import DigitsDataModule, GaussiansDataModule

IMAGES = 2 * torch.rand(4, 1, 8, 8) - 1
LABELS = torch.arange(4)


@pytest.mark.parametrize(
    "batch",
    [
        {"pixel_values": IMAGES, "labels": LABELS, "pixel_mask": torch.ones(4, 8, 8)},
        UserDict(label=LABELS, image=IMAGES),
        {"id": list("abcd"), "photo": IMAGES, "label": LABELS},
        (IMAGES, LABELS, list("abcd")),
        (IMAGES, LABELS, torch.rand(4, 5, 4), torch.zeros(4, 1, 8, 8, dtype=torch.long)),
    ],
)
def test_the_forms_of_a_batch(batch):
    samples, labels = unpack(batch)
    assert samples is IMAGES
    assert labels is LABELS


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ((IMAGES, IMAGES + 1), "pair of tensors"),
        ((IMAGES, LABELS, IMAGES[..., ::2, ::2]), "pair of tensors"),
        ((torch.rand(4, 3), torch.rand(4, 3)), "pair of tensors"),
        ({"image": IMAGES, "edited": IMAGES + 1}, "pair of tensors"),
        ({"left": IMAGES, "right": IMAGES}, "'left', 'right'"),
        ({"text": list("abcd")}, "'text'"),
    ],
)
def test_a_batch_whose_samples_are_in_doubt_is_refused(batch, message):
    with pytest.raises(ValueError, match=message):
        unpack(batch)


def test_one_hot_labels_are_no_second_sample():
    rows = torch.rand(4, 4)
    assert unpack((rows, torch.eye(4)))[0] is rows


def test_dictionaries_train_and_validate_as_tensors_do():
    def fit(items):
        torch.manual_seed(0)
        module, trainer = WGANTS(sample_shape=(1, 8, 8)), quiet_trainer(max_epochs=1, callbacks=[HeldOutDistance()])
        trainer.fit(module, DataLoader(items, 2), DataLoader(items, 2))
        return {**module.state_dict(), "score": trainer.callback_metrics["held_out/wasserstein"]}

    assert_same_state(fit(IMAGES), fit([{"pixel_values": image, "label": 3, "name": "a"} for image in IMAGES]))


@pytest.mark.parametrize("inference_mode", [True, False])
def test_validate_and_test_return_the_scores_that_training_logged(inference_mode):
    module, data = WGANTS(width=4), DigitsDataModule()
    trainer = quiet_trainer(max_steps=2, callbacks=[HeldOutDistance(), QualityScores()], val_check_interval=2)
    trainer.fit(module, data)
    trainer.save_checkpoint("x.ckpt")
    expected = {key: float(x) for key, x in trainer.callback_metrics.items() if key.startswith(("held_out", "quality"))}
    assert {"held_out/wasserstein", "quality/fid"} <= set(expected)
    for stage in ("validate", "test"):
        bare = quiet_trainer(inference_mode=inference_mode)
        for scores in (
            getattr(trainer, stage)(module, data, verbose=False),
            getattr(bare, stage)(load("x.ckpt"), DigitsDataModule(), verbose=False),
            getattr(bare, stage)(WGANTS(width=4), data, ckpt_path="x.ckpt", verbose=False),
        ):
            assert scores == [pytest.approx(expected, rel=1e-4)]
    loader = DataLoader(data.held_out.take(1000)[0], 50)
    (scores,) = quiet_trainer(callbacks=[HeldOutDistance(), QualityScores("raw")]).test(module, loader, verbose=False)
    assert scores["held_out/wasserstein"] == pytest.approx(expected["held_out/wasserstein"])


def test_each_loader_is_scored_on_the_samples_that_it_gives():
    module, rows = WGANTS(sample_shape=(2,), width=4), torch.randn(100, 2)
    rows[:80] += 100

    def distances(loaders):
        scores = quiet_trainer().test(module, loaders, verbose=False)[0]
        return [scores[key] for key in sorted(scores) if key.split("/")[1] == "wasserstein"]

    near, far = (distances(DataLoader(part, 10))[0] for part in (rows[80:], rows[:80]))
    assert near < 3 < 100 < far
    assert distances(DataLoader(rows, 10, sampler=SubsetRandomSampler(range(80, 100)))) == [near]
    assert distances(DataLoader(rows, batch_sampler=[range(80, 90), range(90, 100)])) == [near]
    loaders = {"near": DataLoader(rows[80:], 5), "far": DataLoader(rows[:80], 5)}
    assert distances(loaders) == distances(list(loaders.values())) == [near, far]


def test_validating_between_training_and_saving_changes_no_resumed_run():
    def fit(steps, **options):
        torch.manual_seed(0)
        module, trainer, data = WGANTS(width=4, decay_steps=6), quiet_trainer(max_steps=steps), GaussiansDataModule()
        trainer.fit(module, data, **options)
        trainer.validate(module, data, verbose=False)
        trainer.save_checkpoint(f"{steps}.ckpt")
        return module.state_dict()

    fit(3)
    assert_same_state(fit(6), fit(6, ckpt_path="3.ckpt"))


def test_predict_samples():
    module, trainer, latents = WGANTS(width=4), quiet_trainer(max_steps=1), torch.randn(10, 64)
    trainer.fit(module, GaussiansDataModule())
    torch.testing.assert_close(torch.cat(trainer.predict(module, DataLoader(latents, 4))), module(latents))
    torch.testing.assert_close(torch.cat(quiet_trainer().predict(module)), module.sample(64, seed=0))
    for data, count in ((DataLoader(range(10), 4), 10), (DataLoader(torch.zeros(6, 2), 3), 6)):
        assert len(torch.cat(trainer.predict(module, data)).unique(dim=0)) == count
    data = GaussiansDataModule()
    assert torch.cat(trainer.predict(module, datamodule=data)).shape == (len(data.held_out), 2)


def test_pictures_and_curves_reach_tensorboard():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    trainer = quiet_trainer(max_steps=4, logger=TensorBoardLogger("logs"), callbacks=[SampleGrid(2)])
    trainer.fit(WGANTS(width=4, critic_steps=2), DigitsDataModule())
    events = EventAccumulator(trainer.log_dir).Reload()
    assert [event.step for event in events.Images("pictures/samples")] == [2, 4]
    assert [event.step for event in events.Scalars("loss/critic")] == [4]
    logged = Image.open(io.BytesIO(events.Images("pictures/samples")[-1].encoded_image_string))
    np.testing.assert_array_equal(logged.convert("L"), Image.open(only("logs/*/*/pictures/*4.png")))


def networks():
    torch.manual_seed(0)
    generator = nn.Sequential(nn.Linear(64, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 2))
    return {"generator": generator, "critic": nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))}


@pytest.fixture
def backend():
    """Compiles as far as autograd's graphs, which is where a second derivative fails, and counts their runs."""
    from torch._dynamo.backends.common import aot_autograd

    def compiler(graph, _):
        def run(inputs):
            wrapped.runs += 1
            return graph(*inputs)

        run._boxed_call = True
        return run

    torch.compiler.reset()
    wrapped = aot_autograd(fw_compiler=compiler)
    wrapped.runs = 0
    return wrapped


def fitted(module, **options):
    trainer = quiet_trainer(max_steps=4, limit_val_batches=0, callbacks=options.pop("callbacks", []))
    trainer.fit(module, GaussiansDataModule(batch_size=16), **options)
    return trainer


@pytest.mark.parametrize("name", METHODS)
def test_compiled_networks_train_as_plain_ones_and_share_their_checkpoints(name, backend):
    def build(compiled):
        options = {"optimizer": "adam", **({"weight_scaling": True, "penalty": 0.1} if name == "WGANTS" else {})}
        wrap = (lambda net: torch.compile(net, backend=backend)) if compiled else (lambda net: net)
        return method(name, **{role: wrap(net) for role, net in networks().items()}, **options)

    plain, compiled, resumed = build(False), build(True), build(True)
    fitted(plain, callbacks=[AfterBatch(lambda trainer, _: trainer.save_checkpoint(f"{trainer.global_step}.ckpt"))])
    fitted(compiled).save_checkpoint("compiled.ckpt")
    assert backend.runs >= 16
    fitted(resumed, ckpt_path="2.ckpt")
    assert read("compiled.ckpt")["wgants"] == read("4.ckpt")["wgants"]
    for module in (compiled, resumed, load("compiled.ckpt", **networks())):
        torch.testing.assert_close(module.sample(8, seed=0), plain.sample(8, seed=0), atol=0.02, rtol=0)
        assert module.state_dict().keys() == plain.state_dict().keys()


@pytest.mark.parametrize("how", ["assigned", "in place", "in part", "whole"])
def test_the_built_in_networks_compile_in_any_usual_way(how, backend):
    module = trained = WGANTS(sample_shape=(2,), width=8)
    if how == "assigned":
        module.generator, module.critic = (torch.compile(x, backend=backend) for x in (module.generator, module.critic))
    elif how == "in place":
        module.critic[1].compile(backend=backend)
        module.generator[1].compile(backend=backend)
    elif how == "in part":
        module.generator[1] = torch.compile(module.generator[1], backend=backend)
    else:
        trained = torch.compile(module, backend=backend)
    fitted(trained)
    fitted(trained).save_checkpoint("x.ckpt")
    assert backend.runs >= 8
    assert torch.equal(load("x.ckpt").sample(8, seed=0), module.sample(8, seed=0))
    module.load_state_dict(read("x.ckpt")["state_dict"])
