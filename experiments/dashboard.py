"""A W&B workspace with the charts that every run logs."""

from typing import Any

from lightning_wgants.callbacks.logger import PANELS
from lightning_wgants.errors import import_extra

STEP = "trainer/global_step"
PICTURES = {"Samples": "pictures/samples", "The critic's surface (2-D data)": "pictures/surface"}
_VIEW_NAME = "nw-wgantsboard-v"
"""The view's identifier within a project. Without one, wandb-workspaces generates a new one on every save."""


def workspace(entity: str, project: str) -> Any:
    """Built locally. Its `save` method sends it to W&B."""
    workspaces = import_extra("wandb_workspaces.workspaces", "dashboard", "The dashboard")
    reports = import_extra("wandb_workspaces.reports.v2", "dashboard", "The dashboard")
    sections = {
        name: [reports.LinePlot(title=title, x=STEP, y=keys) for title, keys in panels.items()]
        for name, panels in PANELS.items()
    }
    sections["Samples"] = [reports.MediaBrowser(title=title, media_keys=[key]) for title, key in PICTURES.items()]
    return workspaces.Workspace(
        name="lightning-wgants",
        entity=entity,
        project=project,
        sections=[workspaces.Section(name=name, panels=panels, is_open=True) for name, panels in sections.items()],
        settings=workspaces.WorkspaceSettings(x_axis=STEP),
    )


def save_workspace(entity: str, project: str) -> str:
    """Save the workspace and return its URL. An existing one is left unchanged, with any edits made in the app."""
    view = workspace(entity, project)
    view._internal_name = _VIEW_NAME
    try:
        view.from_url(view.url)
    except ValueError as error:
        if "not found" not in str(error):  # wandb-workspaces has no exception class for a missing view
            raise
        view.save()
    return view.url
