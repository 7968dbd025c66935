"""Read and write checkpoint files."""

import io
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from lightning_wgants.checkpoints.migration import upgrade
from lightning_wgants.errors import InputError
from lightning_wgants.files import atomic, local_path


def write(checkpoint: Mapping[str, Any], path: str | Path) -> None:
    """Replace `path` atomically, or raise `OSError` and leave it as it was."""
    buffer = io.BytesIO()  # torch would report a full disk as an obscure RuntimeError
    torch.save(checkpoint, buffer)
    with atomic(path) as partial:
        partial.write_bytes(buffer.getbuffer())


def read(path: str | Path) -> dict[str, Any]:
    """Load one of this package's checkpoints onto the CPU, in today's format, running no code from it."""
    path = local_path(path)
    if not path.is_file():
        cause = f"is a folder. Try {path / 'last.ckpt'}" if path.is_dir() else "does not exist"
        raise InputError(f"The checkpoint {path} {cause}.")
    try:
        with zipfile.ZipFile(path) as archive:  # torch does not check the sums that it writes
            if archive.testzip():
                raise zipfile.BadZipFile
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(f"{path} holds pickled objects, so it is not a lightning-wgants checkpoint.") from error
    except (zipfile.BadZipFile, RuntimeError, EOFError) as error:
        raise InputError(f"{path} is truncated, damaged or not a checkpoint.") from error
    upgrade(checkpoint, str(path))
    return checkpoint
