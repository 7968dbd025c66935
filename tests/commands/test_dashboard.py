"""`wgants dashboard`, with the real wandb-workspaces client and a mock of the server's GraphQL API."""

from types import SimpleNamespace

import pytest
import wandb
from wandb.sdk.lib.service.service_connection import WandbApiFailedError
from wandb.sdk.lib.service.service_token import WandbServiceConnectionError


class MockService:
    app_url = "https://wandb.invalid/"
    base_url = "https://api.wandb.invalid"

    def __init__(self):
        self.views = []
        self.errors_by_operation = {}

    def execute_graphql(self, query, variables):
        for operation, error in self.errors_by_operation.items():
            if operation in query:
                raise error
        if "upsertView" in query:
            view = {**variables, "id": str(len(self.views)), "updatedAt": "2027-01-01T00:00:00"}
            self.views.append(view)
            return {"upsertView": {"view": view, "inserted": True}}
        if "allViews" in query:
            key = (variables["name"], variables["viewName"])
            edges = [{"node": view} for view in self.views if (view["projectName"], view["name"]) == key]
            return {"project": {"allViews": {"edges": edges}}}
        return {"serverInfo": {"features": []}}


@pytest.fixture
def service(monkeypatch):
    service = MockService()
    monkeypatch.setattr(wandb, "Api", lambda: SimpleNamespace(_service_api=service, default_entity="team"))
    monkeypatch.delenv("WANDB_MODE")
    return service


def test_repeated_calls_create_one_view_for_each_project(wgants, service):
    urls = [wgants("dashboard", f"--project={project}") for project in ("first", "first", "second")]
    assert [view["projectName"] for view in service.views] == ["first", "second"]
    assert urls[0] == urls[1] != urls[2]
    assert urls[0].startswith("https://wandb.invalid/team/first?nw=")
    assert "quality/fid" in service.views[0]["spec"]


@pytest.mark.parametrize("operation", ["upsertView", "allViews"])
@pytest.mark.parametrize("error_class", [WandbApiFailedError, WandbServiceConnectionError, wandb.errors.CommError])
def test_api_failure_is_reported_without_traceback(operation, error_class, wgants, service):
    service.errors_by_operation[operation] = error_class("permission\ndenied")
    message = wgants.fails("dashboard", "--entity=other")
    assert "permission denied" in message
    assert "--entity (other)" in message
    assert not service.views
