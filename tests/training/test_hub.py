"""Downloads of pretrained weights from a local mock of the Hugging Face Hub."""

import hashlib
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import safetensors.torch
import timm
import torch
from huggingface_hub import constants

from lightning_wgants.errors import InputError
from lightning_wgants.metrics.extractors import load_extractor
from lightning_wgants.networks.backbone import Backbone
from lightning_wgants.spaces import Images
from lightning_wgants.weights import JUDGE, JUDGE_MODEL

BACKBONE_MODEL = "convnext_atto.d2_in1k"
COMMIT_HASH = "a" * 40


class MockHubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.request_count += 1
        status = self.server.failures.pop() if self.server.failures else HTTPStatus.OK
        self.send_response(status)
        self.send_header("X-Repo-Commit", COMMIT_HASH)
        self.send_header("ETag", hashlib.sha256(self.server.weights).hexdigest())
        self.send_header("Content-Length", len(self.server.weights) if status == HTTPStatus.OK else 0)
        self.end_headers()
        return status

    def do_GET(self):
        if self.do_HEAD() == HTTPStatus.OK:
            self.wfile.write(self.server.weights)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.failures = []
        server.weights = b""
        server.request_count = 0
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def serve_random_weights(hub, model_name):
    torch.manual_seed(0)
    state = timm.create_model(model_name).state_dict()
    hub.weights = safetensors.torch.save(state)
    return state


@pytest.mark.parametrize("status", [HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE])
def test_default_backbone_download_is_retried(status, hub):
    serve_random_weights(hub, BACKBONE_MODEL)
    hub.failures = [status] * 2
    assert Backbone(f"timm/{BACKBONE_MODEL}").channels == [40, 80, 160]
    assert not hub.failures


def test_default_extractor_download_is_retried(hub):
    state = serve_random_weights(hub, JUDGE_MODEL)
    hub.failures = [HTTPStatus.TOO_MANY_REQUESTS]
    assert torch.equal(load_extractor(JUDGE, Images((3, 32, 32))).network.cls_token, state["cls_token"])


def test_persistent_rate_limit_is_named_after_retries(hub):
    hub.failures = [HTTPStatus.TOO_MANY_REQUESTS] * 100
    with pytest.raises(InputError, match=r"(?s)429.*--model.backbone none"):
        Backbone(f"timm/{BACKBONE_MODEL}")
    assert hub.request_count > 1


def test_offline_mode_sends_no_request(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="offline"):
        Backbone(f"timm/{BACKBONE_MODEL}")
    assert hub.request_count == 0
