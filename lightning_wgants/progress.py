"""Progress and messages. Both go to stderr, which leaves stdout to results."""

import os
import sys
from collections.abc import Iterable
from typing import TextIO


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Iterate under a progress bar, if stderr is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track as bar

    return bar(items, description, total, console=Console(stderr=True), transient=True)


def say(message: str) -> None:
    """A closed terminal or pipe is no reason to stop the work."""
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send whatever is written to `stream` from now on nowhere."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
