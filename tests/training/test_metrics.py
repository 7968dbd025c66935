from pathlib import Path
from urllib.error import URLError

import numpy as np
import pytest
import torch
from helpers import MemoryLogger, assert_same_state, quiet_trainer
from PIL import Image
from scipy import linalg, special
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch.utils.data import DataLoader, TensorDataset
from torch_fidelity.metric_prc import prc_features_to_metric

from lightning_wgants import WGANTS
from lightning_wgants.batches import as_floats
from lightning_wgants.callbacks import (
    CriticSurface,
    CriticTimer,
    DistanceLogger,
    HeldOutDistance,
    QualityScores,
    SampleGrid,
)
from lightning_wgants.datamodules import DigitsDataModule, GaussiansDataModule
from lightning_wgants.metrics import WassersteinDistance
from lightning_wgants.metrics.extractors import Extractor, load_extractor
from lightning_wgants.metrics.neighbours import class_coverage, precision_and_recall
from lightning_wgants.metrics.scorer import Scorer
from lightning_wgants.metrics.scores import frechet_distance, inception_score, kernel_distance
from lightning_wgants.spaces import Images


def normal(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@pytest.mark.parametrize(("count", "features"), [(300, 5), (12, 60), (30, 1)])
def test_the_frechet_distance_even_of_rank_deficient_features(count, features):
    x, y = normal(0, count, features), 2 * normal(1, count, features) + 1
    a, b = ((z - z.mean(0)).numpy() / (count - 1) ** 0.5 for z in (x, y))
    expected = (x.mean(0) - y.mean(0)).square().sum() + (a**2).sum() + (b**2).sum() - 2 * linalg.svdvals(a @ b.T).sum()
    assert frechet_distance(x, y) == pytest.approx(expected.item(), rel=1e-6)


def test_the_kernel_distance():
    x, y = normal(0, 40, 5), normal(1, 40, 5) + 1
    xx, yy, xy = ((a @ b.T / 5 + 1) ** 3 for a, b in ((x, x), (y, y), (x, y)))
    expected = (xx.sum() - xx.trace() + yy.sum() - yy.trace()) / (40 * 39) - 2 * xy.mean()
    assert kernel_distance(x, y) == pytest.approx(expected.item())


def test_the_inception_score():
    logits = 3 * normal(0, 20_000, 6)
    p = special.softmax(logits.numpy(), axis=1)
    expected = np.exp(special.rel_entr(p, p.mean(0)).sum(1).mean())
    assert inception_score(logits)["inception_score"] == pytest.approx(expected, rel=0.01)


def test_precision_and_recall():
    x, y = normal(0, 200, 3), 0.4 * normal(1, 200, 3) + 1
    radii = [np.sort(cdist(z, z))[:, 3] for z in (x, y)]
    expected = (cdist(y, x) <= radii[0]).any(1).mean(), (cdist(x, y) <= radii[1]).any(1).mean()
    assert precision_and_recall(x, y) == pytest.approx(expected)
    theirs = prc_features_to_metric(y, x, verbose=False)
    assert expected == pytest.approx((theirs["precision"], theirs["recall"]))


def test_coverage_sees_dropped_modes_and_is_not_fooled_by_a_smear():
    real, labels = GaussiansDataModule().held_out.take(2000)
    fake, classes = GaussiansDataModule().train_set.take(2000)
    assert class_coverage(real, labels, fake) == 1
    assert class_coverage(real, labels, fake[classes < 6]) == 0.75
    assert class_coverage(real, labels, fake + 0.5 * normal(0, 2000, 2).float()) == 0


def test_the_distance_metric_does_not_depend_on_batches():
    x, y = normal(0, 24, 3), normal(1, 24, 3)
    results = []
    for size, order in ((24, torch.arange(24)), (5, torch.arange(24).flip(0))):
        metrics = WassersteinDistance("l1"), WassersteinDistance(reference=True)
        for metric in metrics:
            for real, fake in zip(x[order].split(size), y[order].split(size), strict=True):
                metric.update(real, real=True)
                metric.update(fake, real=False)
        results.append([metric.compute() for metric in metrics])
    costs = cdist(x, y, "cityblock")
    assert results[0][0].item() == pytest.approx(costs[linear_sum_assignment(costs)].mean())
    torch.testing.assert_close(*results)


def test_the_digit_classifier_is_accurate_and_ignores_the_input_range():
    data = DigitsDataModule()
    extractor, (images, labels) = (
        load_extractor("classifier", Images((1, 28, 28)), data.train_set.take),
        data.held_out.take(500),
    )
    features = extractor([images])
    assert (features.logits.argmax(1) == labels).float().mean() > 0.94
    every_class, one_class = (
        inception_score(x)["inception_score"] for x in (features.logits, features.logits[labels == 1])
    )
    assert one_class < 1.5 < 7 < every_class < 10
    torch.testing.assert_close(extractor(as_floats(images).split(7)).values, features.values, atol=1e-3, rtol=1e-4)


def test_the_standard_inception_loads_from_its_cache_and_matches_torchmetrics(monkeypatch):
    """With random weights in the real file's place."""
    from torch_fidelity import feature_extractor_inceptionv3 as source
    from torchmetrics.image.fid import NoTrainInceptionV3

    with monkeypatch.context() as patch:
        patch.setattr(source, "load_state_dict_from_url", lambda *_, **__: None)
        patch.setattr(source.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        network = source.FeatureExtractorInceptionV3("inception-v3-compat", ["2048"])
    for weight in network.parameters():
        if weight.ndim == 4:
            torch.nn.init.kaiming_normal_(weight)
    file = Path("hub/checkpoints", source.URL_INCEPTION_V3.rpartition("/")[2])
    file.parent.mkdir(parents=True)
    torch.save(network.state_dict(), file)
    monkeypatch.setenv("TORCH_HOME", str(Path.cwd()))
    images = torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8)
    expected = NoTrainInceptionV3("inception-v3-compat", ["2048"], str(file), antialias=False)(images)
    for name in ("inception", f"inception:{file}"):
        features = load_extractor(name, Images((3, 32, 32)))([images])
        torch.testing.assert_close(features.values, expected, rtol=1e-3, atol=1e-3)
        assert features.logits.shape == (2, 1008)


@pytest.mark.parametrize("name", ["resnet10t", "deit_tiny_distilled_patch16_224", "levit_128s", "dla34"])
def test_any_timm_model_sees_what_its_own_pipeline_gives_it(name, monkeypatch):
    import timm

    torch.manual_seed(0)
    network = timm.create_model(name).eval()
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: network)
    pixels = np.random.default_rng(0).integers(256, size=(2, 24, 32, 3), dtype=np.uint8)
    pipeline = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    inputs, seen = torch.stack([pipeline(Image.fromarray(image)) for image in pixels]), []
    expected, forward = network(inputs), network.forward_features
    monkeypatch.setattr(network, "forward_features", lambda x: forward(seen.append(x) or x))
    features = load_extractor(f"timm/{name}", Images((3, 24, 32)))([torch.tensor(pixels).permute(0, 3, 1, 2)])
    assert (seen[0] - inputs).abs().mean() < 0.01
    assert (features.logits - expected).norm() < 0.02 * expected.norm()
    assert features.values.shape == (2, network.head_hidden_size)


def test_a_given_size_keeps_all_of_the_image(monkeypatch):
    import timm

    network = timm.create_model("resnet10t").eval()
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: network)
    images = torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    logits = load_extractor("timm/resnet10t@32", Images((3, 32, 32)))([images]).logits
    torch.testing.assert_close(logits, network((images / 255 - mean) / deviation))


def test_missing_weights_are_reported_before_training_with_the_alternatives(wgants, monkeypatch):
    def offline(*arguments, **options):
        raise URLError("offline")

    monkeypatch.setenv("TORCH_HOME", str(Path.cwd()))
    monkeypatch.setattr("torch.hub.download_url_to_file", offline)
    assert "timm/inception_v3.tv_in1k" in wgants.fails("fit", "--scores.extractor=inception")
    assert not list(Path().rglob("*.ckpt"))


def test_real_features_are_computed_once():
    calls = []
    extractor = Extractor("slow", torch.nn.Linear(1, 1), lambda x: (calls.append(len(x)) or x, x))
    real = torch.rand(5, 2)
    for _ in range(2):
        assert torch.equal(Scorer(extractor, real, None).real_features.values, real)
    assert calls == [5]


@pytest.mark.renders_figures
def test_callbacks_leave_training_alone_and_ignore_the_validation_batch_size():
    points, labels = GaussiansDataModule().train_set.take(600)

    def fit(callbacks, batch_size):
        torch.manual_seed(0)
        logger, module = MemoryLogger(), WGANTS(sample_shape=(2,), width=8, weight_scaling=True)
        trainer = quiet_trainer(max_epochs=2, callbacks=callbacks, logger=logger, log_every_n_steps=4)
        validation = DataLoader(TensorDataset(points[400:], labels[400:]), batch_size)
        trainer.fit(module, DataLoader(points[:400], 100, shuffle=True), validation)
        return module.state_dict(), logger.series

    def callbacks():
        return [
            QualityScores(count=150),
            HeldOutDistance(),
            DistanceLogger(),
            CriticTimer(),
            SampleGrid(4),
            CriticSurface(8),
        ]

    (bare, _), (watched, first), (_, second) = fit([], 7), fit(callbacks(), 7), fit(callbacks(), 64)
    assert_same_state(bare, watched)
    for key in ("quality/fid", "quality/kid", "quality/coverage", "held_out/wasserstein"):
        assert first[key] == second[key]
    assert (first["quality/extractor"][8], first["quality/samples"][8]) == ("raw", 150)
    parts = [first[f"time/{part}"][8] for part in ("cost", "solve", "regression", "scaling")]
    assert 0 < min(parts) < sum(parts) < first["time/critic"][8]
    assert {path.name for path in Path().rglob("*.png")} == {
        "samples-0000004.png",
        "samples-0000008.png",
        "surface-0000008.png",
    }
