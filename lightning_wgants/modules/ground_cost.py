"""A ground cost of the user's own, of which a checkpoint stores only the name."""

from functools import partial
from typing import Any, NoReturn

from torch import nn

from lightning_wgants.errors import InputError
from lightning_wgants.ot import Cost


def resolve_cost(cost: Any) -> Cost:
    """Return `cost` in the form that a module keeps. A stored name is not imported, since that would run code."""
    if isinstance(cost, nn.Module):
        return partial(cost)  # which keeps its weights out of the checkpoint
    if isinstance(cost, str) and "." in cost:
        return partial(_raise_missing_cost, cost)
    return cost


def _raise_missing_cost(name: str, *samples: Any) -> NoReturn:
    raise InputError(f"cost={name!r} is only the name of a function. Pass the function, as in load(path, cost=...).")
