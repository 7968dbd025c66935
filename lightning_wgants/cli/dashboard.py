"""Create a project's W&B workspace (distance, quality, timing, samples) unless it exists. Needs `wandb login`."""

import json
import os

from lightning_wgants import tasks
from lightning_wgants.cli.parser import Parser


def main(arguments: list[str]) -> None:
    parser = Parser("dashboard", __doc__)
    parser.add_argument("--project", default=os.environ.get("WANDB_PROJECT", "lightning-wgants"))
    parser.add_argument("--entity", default=os.environ.get("WANDB_ENTITY"), help="default: your account's")
    parser.add_argument("--dry_run", action="store_true", help="print the panels' keys, and send nothing")
    given = parser.parse_args(arguments)
    print(
        json.dumps(tasks.dashboard_panels(), indent=2)
        if given.dry_run
        else tasks.dashboard(given.project, given.entity)
    )
