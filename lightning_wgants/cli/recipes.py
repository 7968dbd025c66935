"""List the recipes that `wgants fit --config` takes."""

from lightning_wgants import tasks
from lightning_wgants.cli.parser import Parser
from lightning_wgants.progress import say


def main(arguments: list[str]) -> None:
    Parser("recipes", __doc__).parse_args(arguments)
    print("\n".join(tasks.recipes()), flush=True)
    say("On a GPU, add `--config large` to any image recipe for the full-sized residual networks.")
