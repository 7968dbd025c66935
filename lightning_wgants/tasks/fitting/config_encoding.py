"""Make jsonargparse decode configuration files independently of the locale."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from jsonargparse.typing import Path as ConfigPath

from lightning_wgants.files import decode_text


@contextmanager
def decode_config_files() -> Iterator[None]:
    """Use `decode_text` for every local file that a parser reads within this block.

    jsonargparse has no encoding option. `--config FILE`, `--model FILE` and nested files all go through `read_text`.
    """
    original_read_text = ConfigPath.read_text

    def read_text(config_path: ConfigPath) -> str:
        path = Path(config_path.absolute)
        return decode_text(path.read_bytes()) if path.is_file() else original_read_text(config_path)

    with patch.object(ConfigPath, "read_text", read_text):
        yield
