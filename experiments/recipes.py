"""Compose the shipped recipes from their parts in recipes.yaml."""

from difflib import get_close_matches
from functools import cache, reduce
from pathlib import Path
from typing import Any

import yaml

from lightning_wgants.errors import InputError

Config = dict[str, Any]
DEFAULT = "digits/wgan_ts"


@cache
def parts() -> Config:
    return yaml.safe_load(Path(__file__).with_name("recipes.yaml").read_text("utf-8"))


def names() -> list[str]:
    return [
        f"{prefix}{data}/{method}"
        for prefix, family in (("", parts()), ("paper/", parts()["paper"]))
        for data in family["data"]
        for method in family["methods"]
    ]


def merge(base: Any, top: Any) -> Any:
    """A copy of `base`, overridden by `top` at every depth."""
    if not isinstance(top, dict):
        return top
    base = base if isinstance(base, dict) else {}
    return {key: merge(base.get(key), top[key] if key in top else base[key]) for key in base | top}


def recipe(name: str) -> Config:
    """The configuration of a recipe, or of an add-on."""
    if name in parts()["add_ons"]:
        return merge({}, parts()["add_ons"][name])
    if name not in names():
        close = get_close_matches(name, [*names(), *parts()["add_ons"]], 1, 0.4)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"{name} is neither a recipe nor a file.{hint} `wgants recipes` lists the recipes.")
    *paper, data, method = name.split("/")
    families = [parts(), parts()["paper"]] if paper else [parts()]
    return reduce(merge, (p for f in families for p in (f["common"], f["data"][data], f["methods"][method])), {})
