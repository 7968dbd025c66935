"""Errors that the command line shows as a message, without a traceback."""

import math
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Self


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names the cause and the fix."""


class RunError(RuntimeError):
    """A job could not be finished: training diverged, or an optimum could not be certified."""


class DataChangedError(RunError):
    """A data file was modified while it was being read."""

    def __init__(self, message: str) -> None:
        # torch re-raises a loader worker's exception with the worker's traceback in front of the message.
        super().__init__(message.rpartition(f"{type(self).__name__}: ")[2].strip())

    @classmethod
    def from_path(cls, path: Path) -> Self:
        return cls(f"{path} was modified while it was being read. Write new data to another path during a run.")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the '{extra}' extra. In the checkout, run: pip install '.[{extra}]'"
        ) from error


def require_positive(**options: float | None) -> None:
    """Refuse any of the named options that is set and is not a finite number above zero."""
    for name, value in options.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be positive, not {value}.")


def require_count(**options: float | None) -> None:
    """Refuse any of the named options that is set and is not a whole number above zero."""
    require_positive(**options)
    for name, value in options.items():
        if value is not None and value % 1:
            raise InputError(f"{name} must be a whole number, not {value}.")


def require_non_negative(**options: float | None) -> None:
    """Refuse any of the named options that is set and is not zero or a finite number above it."""
    for name, value in options.items():
        if value is not None and not 0 <= value < math.inf:
            raise InputError(f"{name} must be zero or positive, not {value}.")


def require_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        listed = ", ".join(str(choice) for choice in choices if choice is not None)
        raise InputError(f"Unknown {name} {value!r}. Choose from {listed}.")
