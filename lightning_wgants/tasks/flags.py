"""Options from Python, in the form that Lightning's parser takes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def as_flags(options: Mapping[str, Any] | None) -> list[str]:
    """
    >>> as_flags({"data.path": Path("photos"), "model.augment": False})
    ['--data.path=photos', '--model.augment=false']
    """
    return [
        f"--{name}={value if isinstance(value, str | Path) else json.dumps(value, default=str)}"
        for name, value in (options or {}).items()
    ]
