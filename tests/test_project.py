"""The wheel, the direction of imports, and the examples in docstrings."""

import ast
import doctest
import importlib
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = {
    f"lightning_wgants/{path.relative_to(ROOT).as_posix().removeprefix('lightning_wgants/')}": path
    for folder in ("lightning_wgants", "datamodules", "experiments")
    for path in (ROOT / folder).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts and path == path.resolve()
}
LAYERS = [
    {"errors", "cores"},
    {"files", "progress", "ranks", "batches", "packing", "weights"},
    {"outputs", "pictures", "ot"},
    {"readers", "selection"},
    {"comparison"},
    {"spaces"},
    {"networks"},
    {"losses", "metrics", "checkpoints"},
    {"engine"},
    {"datamodules"},
    {"callbacks"},
    {"modules"},
    {"experiments"},
    {"tasks"},
    {"cli"},
]
FIRST_WITH_LIGHTNING = LAYERS.index({"engine"})


def test_the_wheel_holds_the_whole_tree_even_where_git_has_no_symlinks():
    for folder in ("lightning_wgants", "datamodules", "experiments"):
        shutil.copytree(
            ROOT / folder, folder, ignore=shutil.ignore_patterns("datamodules", "experiments", "__pycache__")
        )
    for file in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, file)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "."], check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if "dist-info" not in name} == set(SOURCES)


def package_of(name):
    return name.split("/")[1].removesuffix(".py")


def imported(source):
    """Every dotted name that some code imports, at any depth and in any form."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would escape this check"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def upward_imports(name, source):
    height = {package: k for k, layer in enumerate(LAYERS) for package in layer} | {"__version__": -1}
    own, found = package_of(name), []
    for path in imported(source):
        top, second, *_ = [*path.split("."), ""]
        is_upward = top == "lightning_wgants" and second != own and height.get(second, 99) >= height[own]
        if is_upward or (top == "lightning" and height[own] < FIRST_WITH_LIGHTNING):
            found.append(path)
    return found


CODE = {name: path.read_text() for name, path in SOURCES.items() if name.endswith(".py")}


def test_imports_run_one_way():
    layered = {name: source for name, source in CODE.items() if package_of(name) not in ("__init__", "__main__")}
    assert set(map(package_of, layered)) == set().union(*LAYERS)
    assert {name: found for name, source in layered.items() if (found := upward_imports(name, source))} == {}


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("callbacks", "def f():\n    import lightning_wgants.modules.gan"),
        ("callbacks", "from lightning_wgants import GAN"),
        ("metrics", "from lightning_wgants.losses import Loss"),
        ("losses", "from lightning.pytorch import Trainer"),
    ],
)
def test_that_check_catches_an_upward_import(name, source):
    assert upward_imports(f"lightning_wgants/{name}/new.py", source)


@pytest.mark.parametrize(
    ("packages", "absent"),
    [
        (LAYERS[:FIRST_WITH_LIGHTNING], "lightning"),
        ([{"ot", "selection", "readers", "outputs", "comparison"}], "torch"),
    ],
)
def test_the_lower_layers_load_without_the_heavy_libraries(packages, absent):
    names = [name[:-3].replace("/", ".") for name in CODE if any(package_of(name) in layer for layer in packages)]
    script = f"import sys; sys.modules[{absent!r}] = None\n" + "".join(f"import {name}\n" for name in names)
    subprocess.run([sys.executable, "-c", script], check=True)


def test_modules_are_typed_and_one_file_knows_lightnings_internals():
    for name, source in CODE.items():
        assert not re.search(r"module: Any|type: ignore", source), name
        if not name.endswith("engine/internals.py"):
            assert not re.search(r"(trainer|logger|strategy)\._|\._trainer|fit_loop|val_check_batch|procs", source), (
                name
            )


@pytest.mark.parametrize(
    "name", [name for name, path in SOURCES.items() if b">>> " in path.read_bytes() and name.endswith(".py")]
)
def test_docstring_examples(name):
    result = doctest.testmod(importlib.import_module(name.removesuffix(".py").replace("/", ".")))
    assert result.attempted and not result.failed
