"""Files that are meant to be shared hold no paths from the machine that wrote them."""

import sysconfig
import zipfile
from pathlib import Path

import onnxruntime
import pytest
import torch
from helpers import FORMAT_1
from torch import nn

import lightning_wgants
from lightning_wgants import WGANTS


class BranchingGenerator(nn.Module):
    """`torch.cond` puts its branches into nested graphs."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(64, 3)

    def forward(self, latents):
        return torch.cond(self.linear.bias.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (self.linear(latents),))


def assert_has_no_paths(path):
    contents = [Path(path).read_bytes()]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            contents += [archive.read(name) for name in archive.namelist()]
    directories = [Path(lightning_wgants.__file__).parent, Path(torch.__file__).parent, Path(__file__).parent]
    for text in [*directories, Path.cwd(), sysconfig.get_path("stdlib"), '.py"', ".py:"]:
        assert not any(str(text).encode() in content for content in contents), text


@pytest.mark.parametrize("name", ["out.pt2", "out.onnx"])
def test_exported_checkpoint_has_no_paths(name, wgants):
    wgants("export", FORMAT_1 / "digits.ckpt", "--out", Path(name).absolute())
    assert_has_no_paths(name)


def test_exported_user_generator_has_no_paths_and_runs():
    torch.manual_seed(0)
    module = WGANTS(generator=BranchingGenerator())
    for name in ("out.pt2", "out.onnx"):
        module.export(name)
        assert_has_no_paths(name)
    latents = torch.randn(5, 64)
    (onnx_samples,) = onnxruntime.InferenceSession("out.onnx").run(None, {"latents": latents.numpy()})
    torch.testing.assert_close(torch.from_numpy(onnx_samples), module(latents))
    torch.testing.assert_close(torch.export.load("out.pt2").module()(latents), module(latents))


@pytest.mark.parametrize("name", ["out.png", "out.jpg", "out.gif", "out.npz"])
def test_sample_files_have_no_paths(name, wgants):
    wgants("sample", FORMAT_1 / "digits.ckpt", "--count=1", "--out", Path(name).absolute())
    assert_has_no_paths(name)
