"""A W&B workspace for the runs of a project."""

import os

from lightning_wgants.errors import InputError
from lightning_wgants.experiments.dashboard import save_workspace, workspace

_WANDB_PACKAGES = ("wandb", "wandb_workspaces")


def dashboard(project: str = "lightning-wgants", entity: str | None = None) -> str:
    """Create the workspace on the W&B server unless it exists, and return its URL.

    `entity` defaults to your account's.
    """
    if os.environ.get("WANDB_MODE") in ("offline", "dryrun", "disabled"):
        raise InputError("A dashboard is made on the W&B server, but WANDB_MODE keeps W&B offline. Try --dry_run.")
    import wandb

    try:
        entity = entity or wandb.Api().default_entity
        if not entity:
            raise InputError("Your W&B account has no default entity. Pass --entity.")
        return save_workspace(entity, project)
    except Exception as error:
        # WandbApiFailedError and several others do not derive from wandb.Error.
        if type(error).__module__.partition(".")[0] not in _WANDB_PACKAGES:
            raise
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(
            f"W&B: {cause}\nCheck `wandb login`, --entity ({entity or 'not set'}) and --project ({project})."
        ) from error


def dashboard_panels() -> dict[str, dict[str, list[str]]]:
    """The workspace's sections, their panels and the keys that each shows. Nothing is sent."""
    sections = workspace("", "lightning-wgants").sections
    return {s.name: {p.title: getattr(p, "y", None) or p.media_keys for p in s.panels} for s in sections}
