"""The manual's examples run, and its links and its reference are whole."""

import importlib
import inspect
import re
import shlex
from glob import glob
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightning import Trainer
from PIL import Image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Appended to the commands of the photo tutorial, which would otherwise pass 4,500 samples through DINOv2.
PHOTO_OVERRIDES = {"fit": " --scores.count 20 --model.width 4", "evaluate": " --count 40"}


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.fixture
def steps(monkeypatch):
    """Each fit is cut to three more steps, and notes where it ended."""
    ends, fit = [], Trainer.fit

    def short_fit(self, *arguments, **options):
        self.fit_loop.epoch_loop.max_steps = 3 + (ends[-1] if options.get("ckpt_path") else 0)
        fit(self, *arguments, **options)
        ends.append(self.global_step)

    monkeypatch.setattr(Trainer, "fit", short_fit)
    return ends


def list_example_pages():
    """The example in losses.md trains to convergence in its own loop, which `steps` cannot shorten."""
    pages = [page for page in PAGES if blocks(page, "python")]
    return [pytest.param(page, marks=[pytest.mark.slow] if page.name == "losses.md" else []) for page in pages]


@pytest.mark.parametrize("page", list_example_pages(), ids=lambda page: page.name)
def test_the_python_examples_run(page, steps):
    """In order, as one program."""
    code = blocks(page, "python")
    exec(compile(code, str(page), "exec"), {"__name__": "example"})
    assert steps == [3] * code.count(".fit(")


@pytest.mark.parametrize(
    ("job", "ends", "results"),
    [
        ("photos", [3, 6], ["grid.png", "made/000099.png", "neighbours.png"]),
        ("tables", [3], ["made.csv", "women.csv", "columns.png"]),
        ("comparing", [], ["where.png"]),
    ],
)
def test_the_tutorials_run(job, ends, results, steps, wgants):
    random = np.random.default_rng(0)
    Path("photos").mkdir()
    for k in range(30):
        Image.fromarray(random.integers(256, size=(6, 8, 3), dtype="u1")).resize((96, 72)).save(f"photos/{k}.jpg")
    people = pd.DataFrame({"age": random.integers(18, 80, 400), "income": random.lognormal(10, size=400).round()})
    people = people.assign(sex=random.choice(["Female", "Male"], 400), zip=random.choice([10115, 80331], 400))
    for name, frame in (("people", people), ("before", people[:200]), ("after", people[200:].assign(sex="Male"))):
        frame.to_csv(f"{name}.csv", index=False)
    for line in filter(None, blocks(ROOT / f"docs/tutorial-{job}.md", "sh").splitlines()):
        if job == "photos":
            line += PHOTO_OVERRIDES.get(line.split()[1], "")
        wgants(*(path for word in shlex.split(line)[1:] for path in (glob(word) if "*" in word else [word])))
    assert steps == ends
    assert all(Path(name).stat().st_size for name in results)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings], anchor


def test_the_reference_has_every_public_name_with_its_real_arguments():
    text, public = (ROOT / "docs/reference.md").read_text(), {}
    for package in (".tasks", ".datamodules", ".callbacks", ".losses", ".metrics", ".ot", ".selection", ""):
        module = importlib.import_module(f"lightning_wgants{package}")
        public |= {name: getattr(module, name) for name in module.__all__}
    assert set(public) <= set(re.findall(r"[`.](\w+)[`(]", text))
    for name, arguments in re.findall(r"[`.](\w+)\(([\w, .]+)\)`", text):
        if name not in ("help", "module"):
            function = getattr(public["GAN"], name, None) or public[name]
            assert set(re.findall(r"\w+", arguments)) <= set(inspect.signature(function).parameters), name
