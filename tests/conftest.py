import gc
import os
import tempfile
from copy import deepcopy
from functools import wraps
from pathlib import Path
from unittest.mock import patch

import pytest

os.environ.update(OMP_NUM_THREADS="1", WANDB_MODE="offline", WANDB_SILENT="true", WANDB_ERROR_REPORTING="false")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")  # `make gpu` names one
os.environ.setdefault("WGANTS_CACHE", tempfile.mkdtemp(prefix="wgants-tests-"))


def pytest_collection_finish():
    """Exclude the objects of the imported libraries from garbage collection, which would scan them repeatedly."""
    gc.collect()
    gc.freeze()


def pytest_unconfigure():
    """Extension modules report frozen objects as leaks at exit."""
    gc.unfreeze()


@pytest.fixture(scope="session", autouse=True)
def cache_pretrained_models():
    """Load each default pretrained model once per worker, and give every caller its own copy."""
    import timm
    from huggingface_hub import constants

    from lightning_wgants.weights import BACKBONE, JUDGE_MODEL

    model_names = {JUDGE_MODEL, *BACKBONE.replace("timm/", "").split("+")}
    create_model = timm.create_model
    models = {}

    def create_cached_model(name, **options):
        if name not in model_names or not options.get("pretrained"):
            return create_model(name, **options)
        key = repr((name, options, constants.HF_HUB_CACHE))  # a test with its own cache must download
        if key not in models:
            models[key] = create_model(name, **options)
        return deepcopy(models[key])

    with patch.object(timm, "create_model", create_cached_model):
        yield


@pytest.fixture(autouse=True)
def skip_figure_rendering(request, monkeypatch):
    """Leave the Matplotlib figures of `Trainer.fit` blank, unless the test has the marker `renders_figures`.

    The figures are still built and saved. Layout and rasterization take about half of the time of a short run.
    """
    if request.node.get_closest_marker("renders_figures"):
        return
    from lightning import Trainer

    fit = Trainer.fit

    @wraps(fit)
    def fit_without_rendering(*arguments, **options):
        with patch("matplotlib.figure.Figure.draw", lambda figure, renderer: None):
            return fit(*arguments, **options)

    monkeypatch.setattr(Trainer, "fit", fit_without_rendering)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_mps(monkeypatch):
    """For the Trainers of the manual, which name no accelerator."""
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)


@pytest.fixture
def real_data():
    """A folder of public data beside the checkout, for the few tests that read real files."""
    folder = Path(os.environ.get("WGANTS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real data")
    return folder


@pytest.fixture
def wgants(capsys):
    """Run the command line in this process, and return its stdout. `fails` returns stderr instead."""
    from lightning_wgants.cli import main

    def run(*arguments):
        capsys.readouterr()
        main([str(argument) for argument in arguments])
        out, run.stderr = capsys.readouterr()
        return out

    def fails(*arguments):
        with pytest.raises(SystemExit) as stopped:
            run(*arguments)
        message = capsys.readouterr().err
        assert stopped.value.code in (1, 2)
        assert len(message[message.index("error: ") :].splitlines()) <= 2
        return message

    run.fails = fails
    return run
