"""Shorten jsonargparse's output, which lists every type that a value failed to be or could be."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from jsonargparse import ArgumentError

from lightning_wgants.errors import InputError

_NOISE = re.compile(r"Does not validate against|Subtypes:|Errors:|Given value|<class 'NoneType'>|Problem with given")
_ADVICE = {
    r"required.*\bpath\b|\bpath\b.*required": "This data needs a location. Pass --data.path.",
    r"'path' is not (expected|accepted)|accept.*\bpath'": (
        "This data takes no path. For your own, add --config folder/wgan_ts or array/wgan_ts."
    ),
    r'^"model".*dot import path string: ([^\s:]+)': (
        r"There is no method \1. Choose WGANTS, WGANQC, WGAN, WGANGP, FisherGAN, SNWGAN or RpGAN, or a class's path."
    ),
    r'^"trainer.logger".*dot import path string: ([^\s:]+)': r"There is no logger \1. For W&B, use WandbLogger.",
    r"^argument (--model|--data)\b.*expected one argument": r"One of the \1 options has no value.",
    r"unrecognized arguments: --(max_steps|max_epochs|devices|precision|strategy)\b": r"Did you mean --trainer.\1?",
}


@contextmanager
def brief_complaints(command: str) -> Iterator[None]:
    """Around parsing and building, where every ValueError is about an option."""
    try:
        yield
    except InputError:
        raise
    except (ArgumentError, ValueError) as error:
        lines = [line.strip(" -:") for line in str(error).splitlines() if not _NOISE.search(line)]
        text = ": ".join(dict.fromkeys(filter(None, lines))).replace("Parser key ", "")[:400].rstrip(".")
        for pattern, advice in _ADVICE.items():
            if match := re.search(pattern, text):
                raise InputError(match.expand(advice)) from error
        listing = "--help_all, --model.help WGANTS or --data.help CLASS" if command == "fit" else "--help"
        raise InputError(f"{text}.\nFor the options, run `wgants {command}` with {listing}.") from error


@contextmanager
def brief_help() -> Iterator[None]:
    """Around parsing. The help would list every subclass of `nn.Module` that is imported."""
    output = io.StringIO()
    try:
        with redirect_stdout(output):
            yield
    finally:
        print(re.sub(r",\s+known\s+subclasses:[^)]{700,}", "", output.getvalue()), end="")
