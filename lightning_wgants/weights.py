"""The default pretrained networks, and how their weights are loaded."""

from typing import Any

BACKBONE = "timm/resnet18.a1_in1k+timm/convnext_atto.d2_in1k"
"""They take turns. A generator learns to fool one network in ways that two of different kinds do not share."""
JUDGE_MODEL = "vit_small_patch14_dinov2.lvd142m"
JUDGE = "dinov2@70"
"""The extractor that scores and compares photos. No default trains on it."""
_MAX_ETAG_TIMEOUT_SECONDS = 86_400
_MAX_CAUSE_LENGTH = 160


def create_pretrained_model(name: str, **options: Any) -> Any:
    """`timm.create_model` with pretrained weights. huggingface_hub handles retries, caching and offline mode."""
    import timm  # slow to import
    from huggingface_hub import constants

    # Behind a mirror this is often set to years, which overflows the timer of the hub's HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_ETAG_TIMEOUT_SECONDS)
    return timm.create_model(name, pretrained=True, **options)


def describe_load_error(error: BaseException) -> str:
    """One line on the root cause. huggingface_hub wraps every network failure in the same generic message."""
    while error.__cause__ is not None:
        error = error.__cause__
    return (str(error).strip() or type(error).__name__).splitlines()[0][:_MAX_CAUSE_LENGTH]
