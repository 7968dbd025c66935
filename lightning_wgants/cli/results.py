"""Print a command's result, for people or as JSON."""

import json
from collections.abc import Mapping
from typing import Any

_HEADLINES = (
    *("step", "fid", "kid", "precision", "recall", "coverage", "recognised", "least_recognised", "wasserstein"),
    *("detection", "column_error", "correlation_error", "accuracy", "r2", "near_copies"),
)


def show(result: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, allow_nan=False))
        return
    if "rows" in result and "runs" in result:
        show({key: value for key, value in result.items() if key not in ("rows", "runs")}, False)
        _print_runs(result["rows"])
        return
    if isinstance(classes := result.get("classes"), Mapping):
        show({key: value for key, value in result.items() if key != "classes"}, False)
        keys = list(next(iter(classes.values())))
        _print_table(["class", *keys], [[name, *(_brief(part[key]) for key in keys)] for name, part in classes.items()])
        return
    if "links" in result:
        result = {**result, **_changes(result)}
    width = max(map(len, result), default=0) + 2
    for key, value in result.items():
        if isinstance(value, list):
            value = ", ".join(map(str, value))
        if isinstance(value, Mapping) and value:
            print(key)
            show({f"  {name}": item for name, item in value.items()}, False)
        elif value not in (None, {}):
            print(f"{key:<{width}}{_text(value)}")


def _text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _brief(value: float | None, digits: int = 4) -> str:
    return "-" if value is None else f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def _print_runs(rows: list[dict[str, Any]]) -> None:
    keys = [key for key in _HEADLINES if any(key in row["mean"] for row in rows)]

    def cell(row: dict[str, Any], key: str) -> str:
        deviation = row["deviation"].get(key)
        is_shown = deviation is not None and (deviation or key != "step")
        return _brief(row["mean"].get(key)) + (f" ± {_brief(deviation, 2)}" if is_shown else "")

    lines = [[row["name"], str(len(row["seeds"])), *(cell(row, key) for key in keys)] for row in rows]
    _print_table(["run", "seeds", *keys], lines)


def _print_table(header: list[str], lines: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    print()
    for first, *cells in (header, *lines):
        print(first.ljust(widths[0]), *(x.rjust(width) for x, width in zip(cells, widths[1:], strict=True)), sep="  ")


def _changes(result: Mapping[str, Any]) -> dict[str, Any]:
    """A test's findings, with a line for each."""
    columns = {name: _format_change(change) for name, change in result["columns"].items()}
    duplicates = result["duplicates"] and _format_change(result["duplicates"])
    links = {link["what"]: f"correlation: {link['a']:.2f} to {link['b']:.2f}" for link in result["links"]}
    return {"columns": columns, "duplicates": duplicates, "links": links, "only_links": result["only_links"] or None}


def _format_change(change: Mapping[str, Any]) -> str:
    forms = [".1%"] if change["what"].startswith("share") else [".5g", ".8g", ".15g"]
    texts = [[x if isinstance(x, str) else format(x, form) for x in (change["a"], change["b"])] for form in forms]
    a, b = next((pair for pair in texts if pair[0][:-1] != pair[1][:-1]), texts[0])
    statistics = f" (gap {change['gap']:.0%}, p {change['p_value']:.2g})" if change["p_value"] else ""
    return f"{change['what']}: {a} to {b}{statistics}"
