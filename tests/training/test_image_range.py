"""Images in [0, 1], and batches with entries that a conditional model would ignore."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import only, quiet_trainer
from lightning import LightningDataModule
from PIL import Image
from torch import nn
from torch.nn.functional import interpolate
from torch.utils.data import DataLoader

from lightning_wgants import WGANTS, load, tasks
from lightning_wgants.callbacks import HeldOutDistance, QualityScores, SampleGrid
from lightning_wgants.datamodules import ArrayDataModule
from lightning_wgants.errors import InputError
from lightning_wgants.metrics import WassersteinDistance
from lightning_wgants.readers.arrays import read_array

SHAPE = (3, 16, 16)
PIXELS = torch.randint(256, (16, *SHAPE), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
BRIGHT_PIXELS = PIXELS // 2 + 128
UNIT_IMAGES = PIXELS / 255
SIGNED_IMAGES = 2 * UNIT_IMAGES - 1
BRIGHT_SIGNED_IMAGES = BRIGHT_PIXELS / 127.5 - 1
UNIFORM_VALUES = torch.rand(16, *SHAPE, generator=torch.Generator().manual_seed(0))


class SigmoidGenerator(nn.Module):
    def __init__(self, is_signed=False):
        super().__init__()
        self.linear = nn.Linear(64, PIXELS[0].numel())
        self.is_signed = is_signed

    def forward(self, latents):
        images = self.linear(latents).sigmoid().view(-1, *SHAPE)
        return 2 * images - 1 if self.is_signed else images


class LoaderDataModule(LightningDataModule):
    def __init__(self, images, transform=None):
        super().__init__()
        self.images = images
        self.transform = transform or nn.Identity()

    def train_dataloader(self):
        return DataLoader(self.images, 4)

    def val_dataloader(self):
        return DataLoader(self.images, 4)

    def on_after_batch_transfer(self, batch, dataloader_idx):
        return self.transform(batch)


def make_module(is_signed=None, **options):
    torch.manual_seed(0)
    generator = None if is_signed is None else SigmoidGenerator(is_signed)
    return WGANTS(generator=generator, sample_shape=SHAPE, width=4, **options)


def fit_and_score(module, data):
    callbacks = [QualityScores("raw", 16), HeldOutDistance()]
    trainer = quiet_trainer(max_steps=2, val_check_interval=2, callbacks=callbacks)
    trainer.fit(module, datamodule=data)
    return {key: float(trainer.callback_metrics[key]) for key in ("quality/fid", "held_out/wasserstein")}


@pytest.mark.parametrize(
    "images",
    [
        UNIT_IMAGES,
        UNIT_IMAGES.half(),
        BRIGHT_PIXELS / 255,
        (PIXELS > 127).float(),
        UNIFORM_VALUES,
        interpolate(UNIT_IMAGES.round()[..., :8, :8], SHAPE[1:], mode="bilinear"),
        torch.cat([torch.ones(4, *SHAPE), UNIT_IMAGES]),
    ],
    ids=["ToTensor", "float16", "bright", "binary", "continuous", "resized", "white first batch"],
)
def test_built_in_generator_rejects_unit_range(images):
    with pytest.raises(InputError, match=r"training images are in \[0, 1\].*Normalize\(0.5, 0.5\)"):
        quiet_trainer(max_steps=1).fit(make_module(), DataLoader(images, 4))


@pytest.mark.parametrize(
    "images",
    [BRIGHT_SIGNED_IMAGES, 0.1 + 0.9 * UNIFORM_VALUES, torch.cat([UNIFORM_VALUES[:4], SIGNED_IMAGES]), BRIGHT_PIXELS],
    ids=["8-bit", "continuous", "bright first batch", "uint8"],
)
def test_bright_signed_images_are_accepted(images):
    assert fit_and_score(make_module(), LoaderDataModule(images))["quality/fid"] > 0


def test_bright_signed_array_keeps_its_values():
    np.save("bright.npy", BRIGHT_SIGNED_IMAGES.numpy())
    actual = read_array(Path("bright.npy")).data[np.arange(len(PIXELS))]
    np.testing.assert_allclose(actual, BRIGHT_SIGNED_IMAGES, atol=1e-6)


@pytest.mark.parametrize(
    ("images", "is_signed", "message"),
    [(UNIT_IMAGES, None, "validation images"), (UNIT_IMAGES, True, "validation images"), (PIXELS.float(), None, "255")],
)
def test_validation_images_in_another_range_are_rejected(images, is_signed, message):
    with pytest.raises(InputError, match=message):
        quiet_trainer().validate(make_module(is_signed), DataLoader(images, 4))


def test_normalization_in_batch_transfer_hook_applies_to_scores():
    expected = fit_and_score(make_module(), LoaderDataModule(SIGNED_IMAGES))
    assert fit_and_score(make_module(), LoaderDataModule(UNIT_IMAGES, lambda x: 2 * x - 1)) == pytest.approx(expected)


def test_unit_range_generator_is_drawn_with_black_at_zero():
    module = make_module(is_signed=False)
    trainer = quiet_trainer(max_steps=1, enable_checkpointing=True, callbacks=[SampleGrid()])
    trainer.fit(module, DataLoader(UNIT_IMAGES, 4))
    samples = module.sample(4, seed=0)
    assert 0 <= samples.min() < 0.25
    expected = 255 * samples.permute(0, 2, 3, 1).numpy()
    actual = tasks.sample(load(only("*/last.ckpt"), generator=SigmoidGenerator()), count=4, seed=0)
    np.testing.assert_allclose(actual, expected, atol=0.51)
    assert np.median(Image.open(only("*/pictures/samples-*.png"))) < 160


@pytest.mark.parametrize("validation_images", [UNIT_IMAGES, SIGNED_IMAGES, PIXELS], ids=["unit", "signed", "uint8"])
def test_unit_range_generator_scores_as_its_signed_equivalent(validation_images):
    def compute_fid(module, images):
        trainer = quiet_trainer(callbacks=[QualityScores("raw", 16)])
        return trainer.test(module, DataLoader(images, 4), verbose=False)[0]["quality/fid"]

    expected = compute_fid(make_module(is_signed=True), SIGNED_IMAGES)
    module = make_module(is_signed=False)
    assert compute_fid(module, UNIT_IMAGES) == pytest.approx(expected, rel=1e-3)
    assert compute_fid(module, validation_images) == pytest.approx(expected, rel=1e-3)


def test_backbone_and_augmentation_treat_both_ranges_alike():
    def compute_first_loss(images, is_signed):
        module = make_module(is_signed, backbone="timm/resnet18.a1_in1k", augment=True, bfloat16=False)
        quiet_trainer(max_steps=1).fit(module, DataLoader(images, 4))
        return float(module.result.losses["loss/critic"])

    assert compute_first_loss(UNIT_IMAGES, False) == pytest.approx(compute_first_loss(SIGNED_IMAGES, True), rel=1e-3)


def test_unit_range_run_rejects_package_datamodule():
    module = make_module(is_signed=False)
    quiet_trainer(max_steps=1).fit(module, DataLoader(UNIT_IMAGES, 4))
    np.save("images.npy", PIXELS.numpy())
    with pytest.raises(InputError, match=r"trained on images in \[0, 1\]"):
        quiet_trainer().test(module, ArrayDataModule("images.npy"))


def compute_distance(real, fake):
    metric = WassersteinDistance()
    metric.update(real, real=True)
    metric.update(fake, real=False)
    return float(metric.compute())


@pytest.mark.parametrize(
    ("real", "fake"), [(UNIT_IMAGES, 2 * UNIFORM_VALUES - 1), (PIXELS, UNIFORM_VALUES), (UNIT_IMAGES, PIXELS)]
)
def test_distance_metric_rejects_mixed_ranges(real, fake):
    with pytest.raises(InputError, match=r"in \[0, 1\].*2 \* x - 1"):
        compute_distance(real, fake)


def test_distance_metric_accepts_equal_ranges():
    assert compute_distance(UNIT_IMAGES, UNIT_IMAGES) == pytest.approx(0, abs=1e-4)
    assert compute_distance(BRIGHT_PIXELS, BRIGHT_SIGNED_IMAGES) == pytest.approx(0, abs=1e-4)
    assert compute_distance(BRIGHT_SIGNED_IMAGES, SIGNED_IMAGES) > 0


@pytest.mark.parametrize("stage", ["fit", "test", "predict"])
@pytest.mark.parametrize(
    ("make_item", "message"),
    [
        (lambda image: {"image": image, "label": 1, "condition": torch.ones(2)}, "the key 'condition'"),
        (lambda image: {"image": image, "label": 1, "caption": "a cat"}, "the key 'caption'"),
        (lambda image: {"image": image, "label": 1, "y": 0}, "the key 'y'"),
        (lambda image: (image, 1, 0.5), "an element at index 2"),
    ],
)
def test_conditional_model_rejects_extra_batch_entry(make_item, message, stage):
    loader = DataLoader([make_item(image) for image in PIXELS], 4)
    with pytest.raises(InputError, match=message):
        getattr(quiet_trainer(max_steps=1), stage)(make_module(conditional=True, classes=2), loader)


def test_conditional_model_accepts_identifiers():
    items = [{"image": image, "label": 1, "id": index, "file_name": "a.png"} for index, image in enumerate(PIXELS)]
    module = make_module(conditional=True, classes=2)
    quiet_trainer(max_steps=1).fit(module, DataLoader(items, 4))
    assert module.sampler.trained.tolist() == [0, 4]
