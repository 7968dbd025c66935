"""The critic on feature clouds, and what goes with photos."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from helpers import METHODS, WGANTS_COMMAND, assert_same_state, free_port, method, only, quiet_trainer, read, run
from lightning import Callback
from lightning.pytorch.plugins import MixedPrecision
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch import nn
from torch.utils.data import DataLoader

from lightning_wgants import GAN, WGANTS, load, tasks
from lightning_wgants.datamodules import ImageFolderDataModule
from lightning_wgants.errors import InputError
from lightning_wgants.metrics.picture_copies import closeness
from lightning_wgants.networks.backbone import Backbone, pooled
from lightning_wgants.networks.clouds import CloudCritic
from lightning_wgants.networks.whitening import Whitening
from lightning_wgants.ranks import Ranks
from lightning_wgants.readers.folders import read_folder
from lightning_wgants.weights import BACKBONE, JUDGE

FIT = [
    "fit",
    "--config=folder/wgan_ts",
    "--data.path=photos",
    "--data.image_size=32",
    "--data.batch_size=4",
    "--scores.count=8",
]


def pictures(count, side=32, channels=3):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(count, side, side, channels)), (0, 2, 2, 0))
    return (128 + 50 * noise / noise.std()).clip(0, 255).astype("u1")


@pytest.fixture
def photos():
    Path("photos").mkdir()
    for k, picture in enumerate(pictures(40)):
        Image.fromarray(picture).save(f"photos/{k}.png")
    return lambda size=32, batch=4: ImageFolderDataModule("photos", size, batch_size=batch)


def fitted(module, data, steps=2, **options):
    trainer = quiet_trainer(max_steps=steps, limit_val_batches=0, **options)
    trainer.fit(module, data)
    return trainer


@pytest.mark.parametrize(
    ("name", "side"),
    [(BACKBONE.split("+")[0], 97), ("timm/mobilenetv3_small_100.lamb_in1k", 96), ("timm/resnet50.a1_in1k", 96)],
)
def test_the_backbone_gives_timms_maps_and_gradients(name, side):
    backbone = Backbone(name)  # first, since it caps the hub's timeout, which timm alone does not
    x = torch.rand(2, 3, side, 100).mul(2).sub(1).requires_grad_()
    network = timm.create_model(name[5:], pretrained=True, features_only=True).eval()
    mean, deviation = (torch.tensor(network.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    sides = backbone(x, torch.float32), network(((x + 1) / 2 - mean) / deviation)[:4]
    torch.testing.assert_close(*sides, rtol=1e-3, atol=1e-3)
    ours, theirs = (torch.autograd.grad(sum(m.square().sum() for m in maps), x)[0] for maps in sides)
    assert (ours - theirs).norm() < 0.01 * theirs.norm()


def test_whitening_goes_half_way_on_all_batches_so_far():
    points = torch.randn(8, 500, 3) * torch.tensor([4.0, 2, 1]) + torch.randn(8, 1, 3) / 10 + 5
    whitening = Whitening(3)
    for batch in points:
        whitening.observe(batch, Ranks())
    torch.testing.assert_close(whitening.covariance, points.flatten(0, 1).T.cov(correction=0), rtol=1e-3, atol=1e-3)
    assert whitening(points).var((0, 1)).tolist() == pytest.approx([4 / 7, 2 / 7, 1 / 7], rel=0.07)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_trains_every_head_and_resumes_exactly(name, photos):
    def start():
        torch.manual_seed(0)
        return method(name, decay_steps=4, mirror=True, width=4)

    whole, first, second = start(), start(), start()
    for module, steps in ((whole, 4), (first, 2)):
        torch.manual_seed(0)
        fitted(module, photos(), steps).save_checkpoint("run.ckpt")
    before = load("run.ckpt")
    quiet_trainer(max_steps=4, limit_val_batches=0).fit(second, photos(), ckpt_path="run.ckpt")
    assert_same_state(whole.state_dict(), second.state_dict())
    assert (second.backbone, len(second.critic.heads)) == (BACKBONE, 11)
    for old, new in zip(before.critic.heads, second.critic.heads, strict=True):
        assert not torch.equal(old[0].weight, new[0].weight)


class WeightUpdateCheck(Callback):
    """Assert that training changes every weight matrix and kernel of both networks, and leaves it finite."""

    def on_train_start(self, trainer, module):
        weights = [*module.generator.parameters(), *module.critic.parameters()]
        self.initial_values = {weight: weight.detach().clone() for weight in weights if weight.ndim > 1}

    def on_train_end(self, trainer, module):
        for weight, initial_value in self.initial_values.items():
            assert weight.isfinite().all()
            assert not torch.equal(weight, initial_value)


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true", "64-true"])
def test_precisions(photos, precision):
    torch.manual_seed(0)
    trainer = fitted(module := WGANTS(width=4), photos(), precision=precision, callbacks=[WeightUpdateCheck()])
    trainer.save_checkpoint("run.ckpt")
    expected_dtype = {"bf16-mixed": torch.float32, "bf16-true": torch.bfloat16, "64-true": torch.float64}[precision]
    assert {weight.dtype for weight in module.critic.parameters()} == {expected_dtype}
    images = torch.cat([module.result.real, module.result.fake])
    expected_scores = load("run.ckpt").float().score(images.float())
    score_error = module.score(images).float() - expected_scores
    assert score_error.norm() < (1e-4 if precision == "64-true" else 0.05) * expected_scores.norm()
    assert module.sample(2).isfinite().all()
    assert module.estimate(module.result.real, module.result.fake) != 0


def test_fp16_with_a_scaler(photos):
    plugin = MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", 64.0))
    torch.manual_seed(0)
    fitted(reference := WGANTS(width=4, bfloat16=False), photos(64), 2)
    torch.manual_seed(0)
    fitted(module := WGANTS(width=4), photos(64), 2, plugins=[plugin], callbacks=[WeightUpdateCheck()])
    assert plugin.scaler.get_scale() == 64  # an overflow would have halved it
    expected_loss = float(reference.result.losses["loss/critic"])
    assert float(module.result.losses["loss/critic"]) == pytest.approx(expected_loss, rel=0.15)
    assert module.result.losses["loss/critic"] > 0
    assert all(whitening.covariance.isfinite().all() for whitening in module.critic.whitenings)
    assert module.sample(2).isfinite().all()


@pytest.mark.parametrize(("augment", "steps"), [(False, 130), (True, 400)])
@pytest.mark.slow
def test_the_samples_move_towards_the_data(augment, steps):
    torch.manual_seed(0)
    red = torch.tensor([0.7, -0.6, -0.6])[:, None, None] + 0.05 * torch.randn(64, 3, 32, 32)
    fitted(module := WGANTS(sample_shape=(3, 32, 32), augment=augment), DataLoader(red, 8), steps)
    assert module.sample(32).mean((0, 2, 3)).tolist() == pytest.approx([0.7, -0.6, -0.6], abs=0.25)


def test_what_stays_on_pixels(photos):
    class Hinge(GAN):
        def critic_loss(self, real, fake):
            self.seen = real.ndim
            return (1 - self.critic(real)).relu().mean() + (1 + self.score(fake)).relu().mean()

    critic = nn.Sequential(nn.Flatten(), nn.Linear(3072, 1))
    for options in ({"critic": critic}, {"backbone": "none"}, {"architecture": "mlp"}):
        assert WGANTS(sample_shape=(3, 32, 32), **options).backbone is None
    assert [WGANTS(sample_shape=shape).backbone for shape in ((1, 64, 64), (3, 16, 16))] == [None, None]
    for backbone, axes in (("auto", 4), (BACKBONE, 2)):
        fitted(module := Hinge(backbone=backbone, width=4), photos())
        assert module.seen == axes
    with pytest.raises(InputError, match="needs images"):
        WGANTS(sample_shape=(5,), backbone=BACKBONE)


def test_a_run_on_pixels_resumes_on_pixels(photos):
    fitted(WGANTS(backbone="none", width=4), photos()).save_checkpoint("run.ckpt")
    quiet_trainer(max_steps=3).fit(module := WGANTS(width=4), photos(), ckpt_path="run.ckpt")
    assert (module.backbone, module.global_step) == (None, 3)


def test_the_default_run_and_the_same_offline(wgants, photos):
    wgants(*FIT, "--trainer.max_steps=2")
    assert f"critic on {BACKBONE}" in wgants.stderr
    assert "Copying: 0% of the samples" in wgants.stderr
    best = only("runs/*/best.ckpt")
    assert JUDGE in only("runs/*/metrics.csv").read_text()
    assert not [key for key, x in read(best)["state_dict"].items() if key.startswith("critic") and x.ndim == 4]
    assert json.loads(wgants("evaluate", best, "--count=8", "--json"))["near_copies"] == 0

    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": "empty"}
    run(*WGANTS_COMMAND, "sample", best, "--out=made.npy", **offline)
    unplugged = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HUB_CACHE": "empty"}
    said = run(*WGANTS_COMMAND, *FIT, status=2, HF_HUB_ETAG_TIMEOUT="1500000000", **unplugged)
    message = said[said.index("error: ") :]  # after huggingface_hub's messages about its retries
    assert ("--model.backbone none" in message, len(message.splitlines())) == (True, 2)
    assert "refused" in message
    assert "Traceback" not in said
    said = run(*WGANTS_COMMAND, *FIT, "--model.backbone=none", "--trainer.max_steps=2", **offline)
    assert said.count("no quality score") == 1


def test_a_backbone_from_a_folder_is_not_needed_to_load(wgants, photos):
    timm.models.save_for_hf(timm.create_model("resnet10t"), "mine", safe_serialization=True)
    wgants(*FIT, "--model.backbone=mine", "--model.width=4", "--trainer.max_steps=1", "--trainer.limit_val_batches=0")
    Path("mine").rename("moved")
    last = only("runs/*/last.ckpt")
    assert load(last).sample(1).shape == (1, 3, 32, 32)
    assert "--model.backbone must be" in wgants.fails("fit", f"--ckpt_path={last}", "--trainer.max_steps=2")
    wgants("fit", f"--ckpt_path={last}", "--trainer.max_steps=2", "--model.backbone=moved")


def test_two_ranks_match_one_at_twice_the_batch(photos):
    """But for BatchNorm, which each rank applies to its own batch: so the generator here has none."""
    Path("nets.py").write_text(
        "from torch import nn\n"
        "class Flat(nn.Sequential):\n"
        "    def __init__(self):\n"
        "        super().__init__(nn.Linear(64, 3072), nn.Unflatten(1, (3, 32, 32)), nn.Tanh())\n"
    )
    options = ["--model.generator=nets.Flat", "--model.latent_shape=[64]", "--trainer.max_steps=2"]
    options += ["--trainer.precision=64-true", "--trainer.limit_val_batches=0", "--trainer.accelerator=cpu"]
    for devices in (1, 2):
        flags = f"--trainer.devices={devices} --data.batch_size={8 // devices} --trainer.default_root_dir={devices}"
        run(*WGANTS_COMMAND, *FIT, *options, *flags.split(), PYTHONPATH=".")
    states = (read(only(f"{k}/*/last.ckpt"))["state_dict"] for k in (1, 2))
    assert_same_state(*({k: x for k, x in state.items() if x.is_floating_point()} for state in states), 1e-4)


@pytest.mark.parametrize(("backbone", "size"), [("auto", 64), ("none", 64), ("auto", (40, 72))])
def test_fine_tuning_at_another_size_keeps_the_weights_and_the_held_out_photos(photos, backbone, size):
    def held_out(data):
        return {data.held_out.source.names[k] for k in data.held_out.members}

    fitted(small := WGANTS(backbone=backbone), before := photos()).save_checkpoint("small.ckpt")
    large = WGANTS(init_from="small.ckpt", learning_rate=1e-9)
    fitted(large, after := photos(size), 1)
    assert held_out(after) == held_out(before) != set()
    kept = [w for w in small.sampler.parameters() if w.ndim == 4]
    found = [
        any(v.shape == w.shape and torch.allclose(v, w, atol=1e-5) for v in large.generator.parameters()) for w in kept
    ]
    assert sum(found) >= 2
    if backbone == "auto":
        old, new = (net[1].project.weight[:192] for net in (small.sampler.network, large.generator))
        torch.testing.assert_close(old, new)


def test_pooling_is_the_same_when_it_must_be_deterministic():
    x = torch.randn(2, 3, 11, 20)
    torch.use_deterministic_algorithms(True)
    try:
        found = pooled(x, (4, 3))
    finally:
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(found, nn.functional.adaptive_avg_pool2d(x, (4, 3)))


@pytest.mark.parametrize(
    ("count", "augment", "augmented"), [(99, None, True), (100, None, False), (99, False, False), (100, True, True)]
)
def test_the_backbone_sees_few_photos_augmented(monkeypatch, count, augment, augmented):
    seen, look = [], CloudCritic.look
    monkeypatch.setattr(CloudCritic, "look", lambda critic, x, turn: seen.append(x) or look(critic, x, turn))
    module = WGANTS(sample_shape=(3, 32, 32), augment=augment, width=4)
    fitted(module, DataLoader(torch.full((count, 3, 32, 32), 0.5), 4), 1)
    assert torch.equal(seen[-2], module.result.real) == torch.equal(seen[-1], module.result.fake) == (not augmented)


def test_mirroring_is_asked_for():
    ramp = torch.linspace(-1, 1, 8).expand(64, 1, 8, 8)
    for mirror in (False, True):
        fitted(module := WGANTS(sample_shape=(1, 8, 8), mirror=mirror), DataLoader(ramp, 64), 1)
        assert (module.result.real[:, 0, 0, 0] > 0).float().mean() == pytest.approx(mirror / 2, abs=0.2 * mirror)


def test_truncation_scales_the_latents():
    module = WGANTS(sample_shape=(1, 8, 8))
    expected = module.space.as_array(module(0.5 * module.sampler.latents(0, 4, 0)))
    np.testing.assert_array_equal(tasks.sample(module, count=4, truncation=0.5), expected)
    with pytest.raises(InputError, match="for images"):
        tasks.sample(WGANTS(sample_shape=(3,)), truncation=0.5)


def test_rgba_from_a_zip_file(wgants):
    images = pictures(12, channels=4)
    images[:, :8, :, 3], images[:, 8:, :, 3] = 0, 255
    with zipfile.ZipFile("photos.zip", "w") as archive:
        for k, image in enumerate(images):
            Image.fromarray(image).save("one.png")
            archive.write("one.png", f"set/{k:02}.png")
        archive.writestr("__MACOSX/set/._00.png", "fork")
        archive.writestr("set/bad.png", "cut")
    source = read_folder("photos.zip", (32, 32), 4)
    np.testing.assert_array_equal(source.data.transpose(0, 2, 3, 1), images * (images[..., 3:] > 0))
    assert source.notes == ["Skipped 1 unreadable image(s): set/bad.png (not a valid image)."]
    wgants(*FIT, "--data.path=photos.zip", "--data.channels=4", "--model.width=4", "--trainer.max_steps=1")
    wgants("sample", only("runs/*/best.ckpt"), "--out=made", "--count=1")
    assert Image.open(only("made/*")).mode == "RGBA"
    Path("cut.zip").write_bytes(Path("photos.zip").read_bytes()[:999])
    assert "not a whole zip" in wgants.fails(*FIT, "--data.path=cut.zip")


def test_soft_or_mirrored_copies_are_close_and_a_blur_is_not():
    train, fresh = (torch.tensor(pictures(200, 16)).permute(0, 3, 1, 2) / 127.5 - 1).split(100)
    ratios, twins = closeness(0.8 * train.flip(3) + 0.05 * torch.randn_like(train), train)
    assert (ratios.max() < 0.6, twins.tolist()) == (True, list(range(100)))
    bursts = train[:10].repeat(10, 1, 1, 1) + 0.02 * torch.randn_like(train)
    assert closeness(bursts + 0.05 * torch.randn_like(train), bursts)[0].max() < 0.6
    assert closeness(fresh, train)[0].min() > 0.6 < closeness(0.1 * fresh, train)[0].min()
