"""Training by class."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import METHODS, assert_same_state, method, quiet_trainer
from scipy.optimize import linear_sum_assignment
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from lightning_wgants import WGANTS, evaluate, load
from lightning_wgants.callbacks import QualityScores
from lightning_wgants.datamodules import ArrayDataModule, GaussiansDataModule
from lightning_wgants.errors import InputError
from lightning_wgants.metrics.by_class import Labelled, class_scores
from lightning_wgants.ot.blocks import solve_blocks

POINTS, MODES = GaussiansDataModule().train_set.take(1024)


def fitted(module, data, steps, **options):
    trainer = quiet_trainer(max_steps=steps, limit_val_batches=0)
    trainer.fit(module, data, **options)
    return trainer


def images(side, names=("cat", "dog", "emu"), path="set.npz"):
    pixels = np.random.default_rng(0).integers(0, 256, (30, side, side, 3), "u1")
    np.savez(path, images=pixels, labels=np.resize(names, 30))
    return ArrayDataModule(path, batch_size=5)


def share_at_their_modes(module):
    centres = torch.tensor(GaussiansDataModule().centres).float()
    nearest = [torch.cdist(module.sample(50, 0, label=k).float(), centres).argmin(1) for k in range(8)]
    return (torch.stack(nearest) == torch.arange(8)[:, None]).float().mean()


@pytest.mark.parametrize(("size", "classes"), [(1, 1), (12, 3), (40, 40), (64, 5), (256, 1), (600, 2)])
@pytest.mark.parametrize("ties", [False, True])
def test_blocks_are_optimal_and_never_cross(size, classes, ties):
    random = np.random.default_rng(size)
    costs, labels = random.random((size, size), "f"), random.integers(classes, size=size)
    costs = (3 * costs).round() if ties else costs
    (whole, found), same = solve_blocks([costs.T, costs], [None, labels]), labels[:, None] == labels
    assert whole.value == pytest.approx(costs[linear_sum_assignment(costs)].mean(), rel=1e-5)
    assert sorted(found.columns) == list(range(size))
    assert (labels[found.columns] == labels).all()
    assert found.value == pytest.approx(costs[linear_sum_assignment(np.where(same, costs, np.inf))].mean(), rel=1e-5)
    assert (found.row_potential[:, None] - found.column_potential - costs <= 1e-9)[same].all()
    assert found.row_potential.mean() - found.column_potential.mean() == pytest.approx(found.value, abs=1e-9)
    assert np.bincount(labels, found.row_potential + found.column_potential) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.slow
def test_every_method_learns_which_class_is_which(name):
    labels, random = np.arange(3000) % 3, np.random.default_rng(0)
    np.savez("set.npz", samples=random.normal(size=(3000, 3)) + 6 * np.eye(3)[labels], labels=labels)
    torch.manual_seed(0)
    fitted(module := method(name, conditional=True, width=64), ArrayDataModule("set.npz", batch_size=48), 400)
    assert (module.sample(300, 0).argmax(1) == torch.arange(300) % 3).float().mean() > 0.9


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("side", [8, 32], ids=["pixels", "clouds"])
def test_resuming_is_exact(name, side):
    options, modules = {"weight_scaling": True, "plan_weight": 0.1} if name == "WGANTS" else {}, []
    for steps, resumed in ((3, None), (2, None), (3, "run.ckpt")):
        torch.manual_seed(0)
        modules.append(method(name, conditional=True, decay_steps=3, width=4, **options))
        fitted(modules[-1], images(side), steps, ckpt_path=resumed).save_checkpoint("run.ckpt")
    assert_same_state(modules[0].state_dict(), modules[2].state_dict())
    loaded = load("run.ckpt")
    assert (loaded.classes, bool(loaded.backbone)) == (("cat", "dog", "emu"), side == 32)
    assert torch.equal(loaded.sample(2, 0, label="dog"), modules[0].sample(2, 0, label=1))
    assert not torch.equal(loaded.sample(2, 0, label="dog"), loaded.sample(2, 0, label="cat"))


def test_a_clouds_points_are_matched_within_their_images_class():
    seen = []

    class Watched(WGANTS):
        def update_critic(self, real, fake):
            seen.append((self.labels, self.objective.solve(real, fake).solution.columns))
            super().update_critic(real, fake)

    fitted(module := Watched(conditional=True, backbone="timm/resnet18.a1_in1k"), images(32), 1)
    assert len({len(labels) for labels, _ in seen}) > 1
    for labels, partners in seen:
        assert torch.equal(labels[partners], labels)
        assert (labels.view(5, -1) == module.result.labels[:, None]).all()


class Joined(nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(nn.Linear(inputs + 8, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))

    def forward(self, x, labels):
        return super().forward(torch.cat([x, nn.functional.one_hot(labels, 8)], 1))


@pytest.mark.parametrize("as_dictionaries", [False, True])
@pytest.mark.slow
def test_a_users_own_networks_and_batches(as_dictionaries):
    torch.manual_seed(0)
    pairs = TensorDataset(POINTS, MODES.int())
    data = [{"x": x, "label": y} for x, y in pairs] if as_dictionaries else pairs
    networks = {"generator": Joined(4, 2), "critic": Joined(2, 1), "latent_shape": (4,)}
    module = WGANTS(
        conditional=True, classes=list("abcdefgh"), **(networks if as_dictionaries else {"sample_shape": (2,)})
    )
    fitted(module, DataLoader(data, 64, shuffle=True), 600)
    assert share_at_their_modes(module) > 0.8
    assert torch.equal(module.sample(4, 0, label=["c", 0])[::2], module.sample(4, 0, label=2)[::2])


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, TensorDataset(POINTS, MODES), "name its classes"),
        ({"classes": 7}, TensorDataset(POINTS, MODES), "from 0 to 6, but a batch has 7"),
        ({"classes": 8}, POINTS, r"batches of \(samples, labels\)"),
        ({"classes": 1}, POINTS, "from 2 to"),
        ({"classes": 10**9}, POINTS, "from 2 to"),
        ({"classes": ["a", "a"]}, POINTS, "a name of its own"),
        ({"classes": 8, "conditional": False}, POINTS, "Set conditional"),
        ({"classes": 8, "critic": nn.Linear(2, 1)}, POINTS, r"critic\(samples, labels\)"),
    ],
)
def test_mistakes_are_named(options, data, message):
    with pytest.raises(InputError, match=message):
        fitted(WGANTS(**{"sample_shape": (2,), "conditional": True, **options}), DataLoader(data, 64), 1)


def test_labels_follow_their_names_when_the_classes_change():
    fitted(WGANTS(conditional=True), images(8), 2).save_checkpoint("run.ckpt")
    fitted(module := WGANTS(conditional=True), images(8, ("dog", "emu")), 3, ckpt_path="run.ckpt")
    assert set(module.result.labels.tolist()) == {1, 2}
    with pytest.raises(InputError, match=r"'ant'.*cat, dog, emu.*init_from"):
        fitted(WGANTS(conditional=True), images(8, ("ant", "dog")), 3, ckpt_path="run.ckpt")
    with pytest.raises(InputError, match="conditional=True"):
        fitted(WGANTS(), images(8), 3, ckpt_path="run.ckpt")


@pytest.mark.parametrize(("name", "side"), [("WGANTS", 8), ("SNWGAN", 8), ("WGANTS", 32)])
def test_fine_tuning_adds_changes_and_drops_classes(name, side):
    def step(path, data, **options):
        module = method(name, width=4, learning_rate=1e-9, **options)
        fitted(module, data, 1).save_checkpoint(path)
        return module

    plain = step("plain.ckpt", images(side))
    first = step("first.ckpt", images(side), conditional=True, init_from="plain.ckpt")
    second = step("second.ckpt", images(side, ("dog", "fox")), conditional=True, init_from="first.ckpt")
    last = step("last.ckpt", images(side), init_from="second.ckpt")
    assert (second.classes, last.classes) == (("dog", "fox"), ())
    torch.testing.assert_close(second.generator.classes.weight[0], first.generator.classes.weight[1])
    assert_same_state(dict(plain.generator.named_parameters()), dict(last.generator.named_parameters()), 1e-5)


@pytest.mark.slow
def test_a_rare_class_of_rows_is_neither_dropped_nor_copied():
    random, labels = np.random.default_rng(0), np.repeat([0, 1], [25_000, 60])
    rows = random.normal(size=(len(labels), 6)) + 6 * labels[:, None]
    Path("rows.csv").write_text("a,b,c,d,e,f,class\n")
    with Path("rows.csv").open("a") as file:
        np.savetxt(file, np.c_[rows, labels], "%g", ",")
    torch.manual_seed(0)
    fitted(module := WGANTS(conditional=True), ArrayDataModule("rows.csv", batch_size=128), 600)
    frame = module.sample_table(500, 0, label=1)
    assert set(frame.pop("label")) == {"1"}
    assert frame.to_numpy().mean() == pytest.approx(6, abs=0.3)
    rare = torch.tensor(rows[-60:])
    gaps = torch.cdist(rare, rare).kthvalue(2)[0]
    assert torch.cdist(torch.tensor(frame.to_numpy()), rare).amin(1).median() > 0.8 * gaps.median()


def test_a_dropped_class_shows_in_its_scores():
    random, labels = torch.Generator().manual_seed(0), torch.arange(300) % 3
    real, fake = (torch.randn(300, 5, generator=random) + 8 * torch.eye(5)[y] for y in (labels, labels.clamp(max=1)))
    scores = class_scores(("a", "b", "c", "unseen"), Labelled(real, labels), Labelled(fake, labels))
    assert [part["recognised"] for part in scores.values()] == [1, 1, 0, None]
    assert scores["a"]["fid"] < 1 < 100 < scores["c"]["fid"]


def test_samples_are_normalised_for_the_mix_that_was_trained_on():
    labels = (torch.arange(640) % 16 == 0).long()
    generator = Joined(4, 2)
    generator.insert(1, norm := nn.BatchNorm1d(64, momentum=0.2))
    with torch.no_grad():
        generator[0].weight[:, 5] = 10
    module = WGANTS(generator=generator, latent_shape=(4,), conditional=True, classes=2, learning_rate=1e-6)
    fitted(module, DataLoader(TensorDataset(POINTS[:640], labels), 64), 40)
    torch.testing.assert_close(module.sampler.network[1].running_mean, norm.running_mean, atol=0.15, rtol=0)


@pytest.mark.parametrize("precision", ["64-true", "bf16-true"])
def test_guarded_rows_take_any_precision(precision):
    np.savez("set.npz", samples=np.random.default_rng(0).normal(size=(200, 3)), labels=np.arange(200) % 2 + 5)
    module = WGANTS(conditional=True)
    quiet_trainer(max_steps=2, precision=precision).fit(module, ArrayDataModule("set.npz"))
    assert all(module.blending.values())
    assert torch.equal(module.sample(2, 0, label=torch.tensor([1, 0])), module.sample(2, 0, label=[6, 5]))


def test_a_folder_named_by_a_number_is_no_position():
    fitted(WGANTS(conditional=True), images(8), 1).save_checkpoint("run.ckpt")
    with pytest.raises(InputError, match="Unknown label '1'"):
        fitted(WGANTS(conditional=True), images(8, ("cat", "1")), 2, ckpt_path="run.ckpt")


def test_a_rare_class_is_scored_and_announced(capsys):
    labels = np.repeat([0, 1, 2], [3000, 40, 2])
    np.savez("set.npz", samples=np.random.default_rng(0).normal(size=(3042, 3)) + 9 * np.eye(3)[labels], labels=labels)
    module, data = WGANTS(conditional=True), ArrayDataModule("set.npz")
    trainer = quiet_trainer(max_steps=2, val_check_interval=2, callbacks=[QualityScores("raw", 30)])
    trainer.fit(module, data)
    held_out = np.bincount(data.held_out.labels, minlength=3)
    assert f"1 ({40 - held_out[1]}), 2 (2)." in capsys.readouterr().err
    assert {"class_fid/1", "class_recognised/2"} <= set(trainer.callback_metrics)
    scores = evaluate(module, data, count=30)["classes"]
    assert (scores["1"]["real_samples"], scores["2"]["fid"]) == (held_out[1], None)
    assert scores["2"]["recognised"] is not None
