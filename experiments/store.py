"""Results on disk, so that a restarted experiment skips the runs that it has finished."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning_wgants.files import atomic, digest
from lightning_wgants.progress import say


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.runs = folder, folder / "runs"
        self.written: list[Path] = []
        """The tables and figures."""

    def path(self, name: str, settings: object, suffix: str) -> Path:
        """Other settings give another file, so a stale result is never taken for a finished one."""
        return self.runs / f"{name}-{digest(settings)[:8]}{suffix}"

    def once(self, name: str, settings: object, compute: Callable[[], Any]) -> Any:
        path = self.path(name, settings, ".json")
        if not path.exists():
            say(f"Running {name}")
            _write(path, json.dumps(compute()))
        return json.loads(path.read_text())

    def table(self, name: str, rows: Sequence[Mapping[str, Any]], raw: Any = None) -> str:
        """Write the rows to NAME.md, and return that text. NAME.json gets `raw`, or else the rows."""
        _write(self.folder / f"{name}.json", json.dumps(rows if raw is None else raw, indent=1))
        _write(self.folder / f"{name}.md", markdown(rows))
        self.written.append(self.folder / f"{name}.md")
        return markdown(rows)

    def figure(self, name: str, picture: Any) -> None:
        with atomic(self.folder / f"{name}.png") as partial:
            picture.save(partial, "PNG", optimize=True)
        self.written.append(self.folder / f"{name}.png")


def markdown(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[f"{v:.4g}" if isinstance(v := row.get(key, "–"), float) else str(v) for key in columns] for row in rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in [columns, ["---"] * len(columns), *cells])


def _write(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, "utf-8")
