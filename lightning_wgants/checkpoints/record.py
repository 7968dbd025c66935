"""What a checkpoint holds.

Format 3 is a Lightning checkpoint with these additions:

- `KEY`: the format, the method's class, and the classes of any networks that the user supplied.
- `SPACE`, among the weights: the space.
- `PROGRESS`, likewise: the seed, the counts of critic updates, the strength of blending, and the record of the
  data and its split.
- `RUN_KEY`, from the command line only: the configuration, the run's id and the W&B run's id.

Its `hyper_parameters` have every default resolved. Format 2 kept None or "auto" there, and lacks some fields of
the spaces and of the data's record, whose defaults describe it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from lightning_wgants.errors import InputError
from lightning_wgants.packing import from_tensor
from lightning_wgants.spaces import Space, space_from_state

FORMAT = 3
KEY = "wgants"
RUN_KEY = "wgants_run"
SPACE = "sampler._extra_state"
PROGRESS = "_extra_state"


def plain(value: Any, name: str) -> Any:
    """An option in the built-in types that a checkpoint can hold without pickled objects."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, tuple | list):
        return tuple(plain(item, name) for item in value)
    if isinstance(value, dict):
        return {key: plain(item, name) for key, item in value.items()}
    if name == "cost" and callable(value):  # only its name, which is never imported from here
        return f"{value.__module__}.{getattr(value, '__qualname__', type(value).__qualname__)}"
    if isinstance(value, Path):
        return str(value)
    if value is not None and type(value) not in (bool, int, float, str, Tensor):
        raise InputError(f"The option {name} is a {type(value).__name__}, which a checkpoint cannot hold safely.")
    return value


def class_path(instance: object) -> str:
    kind = type(instance)
    ours = kind.__module__.startswith("lightning_wgants.modules.")
    return f"{'lightning_wgants' if ours else kind.__module__}.{kind.__qualname__}"


def section(state: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """The state of the submodule `name`."""
    return {key.removeprefix(f"{name}."): state[key] for key in state if key.startswith(f"{name}.")}


def space_in(state: Mapping[str, Tensor]) -> Space:
    return space_from_state(state[SPACE])


def data_record(checkpoint: Mapping[str, Any]) -> dict[str, Any] | None:
    return from_tensor(checkpoint["state_dict"][PROGRESS])["data"]


@contextmanager
def explain_state_mismatch(subject: str) -> Iterator[None]:
    """Around `load_state_dict`, turn its error into a short `InputError` that starts with `subject`."""
    try:
        yield
    except RuntimeError as error:
        raise InputError(f"{subject} do not fit these networks: {str(error).splitlines()[1].strip()[:200]}") from error


def require_same_method(checkpoint: Mapping[str, Any], method: str, optimizer: str) -> None:
    saved = checkpoint[KEY]["method"].rpartition(".")[2], checkpoint["hyper_parameters"]["optimizer"]
    if saved != (method, optimizer):
        raise InputError(
            f"Cannot resume a run of {' with '.join(saved)} as {method} with {optimizer}. "
            "To start a new run from its weights, use init_from."
        )
