"""Every default that depends on the method or the data, and the one function that resolves them."""

from collections.abc import Iterator, Mapping
from dataclasses import FrozenInstanceError
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from lightning_wgants.engine.optimizers import OptimizerName
from lightning_wgants.errors import InputError, require_choice, require_count, require_non_negative, require_positive
from lightning_wgants.networks.mlp import FEW_FEATURES
from lightning_wgants.spaces import Space
from lightning_wgants.weights import BACKBONE

# A row applies if the run has all of its tags, and overrides the rows above it. The tags are the method, the
# optimizer, the architecture, the space's traits, and those that `_get_tags` and `resolve_config` add.
DEFAULTS: list[tuple[set[str], dict[str, Any]]] = [
    (set(), {"backbone": "none", "width": 128, "latent_shape": (64,), "init_std": 0.0, "decay_steps": 0}),
    (set(), {"learning_rate": 0.002, "critic_rate_ratio": 1.0, "betas": (0.0, 0.99)}),
    (set(), {"weight_decay": 0.0, "critic_weight_decay": 0.0, "augment_below": 0}),
    ({"dcgan"}, {"width": 16}),
    ({"resnet"}, {"width": 16}),
    ({"modulated"}, {"width": 48}),
    ({"modulated", "built_in_generator"}, {"latent_shape": (32,)}),
    # Methods
    ({"wgan_ts"}, {"learning_rate": 0.003, "critic_rate_ratio": 0.5, "plan_weight": 0.0}),
    ({"wgan_ts"}, {"penalty": "adaptive", "penalty_interval": 8, "direction_penalty": 0.0}),
    ({"wgan"}, {"clip": 0.05, "burst_steps": 0}),
    ({"wgan_gp"}, {"penalty": 1.0}),
    ({"sn"}, {"learning_rate": 0.005}),
    ({"rpgan"}, {"penalty": 1.5, "penalty_interval": 8}),
    # Data
    ({"wgan_ts", "low_dimensional", "no_penalty_given"}, {"penalty": 0.0, "direction_penalty": 0.03}),
    ({"standardized_rows"}, {"plan_weight": 1.0}),
    ({"table"}, {"betas": (0.6, 0.99), "penalty": 0.03, "direction_penalty": 0.0, "plan_weight": 1.0}),
    ({"images"}, {"augment_below": 2000}),
    ({"displayable_images", "muon", "built_in_generator"}, {"weight_decay": 0.05}),
    ({"displayable_images", "muon", "built_in_critic"}, {"critic_weight_decay": 0.1}),
    # Feature critics
    ({"color_images", "accepts_backbone"}, {"backbone": BACKBONE}),
    ({"backbone"}, {"architecture": "modulated", "augment_below": 100}),
    ({"backbone"}, {"penalty": 0.1, "penalty_interval": 4, "clip": 0.01}),
    ({"backbone", "muon"}, {"critic_weight_decay": 0.3}),
    (
        {"backbone", "muon", "modulated", "built_in_generator"},
        {"learning_rate": 0.01, "critic_rate_ratio": 0.3, "betas": (0.5, 0.99)},
    ),
]


class RunFacts(NamedTuple):
    """What the defaults depend on, beside the options. `method` is None for a user's own."""

    method: str | None
    space: Space | None
    user_networks: frozenset[str]
    sample_count: int = 0
    has_native_bfloat16: bool = False


class Config(Mapping[str, Any]):
    """A module's options with every default resolved. They are read as attributes, and cannot be changed."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update(values)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        return f"Config({vars(self)})"

    def __setattr__(self, name: str, value: Any) -> None:
        raise FrozenInstanceError(f"cannot assign to {name!r}: pass it to the module's constructor")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


def resolve_config(options: Mapping[str, Any], facts: RunFacts) -> Config:
    """Return `options` with a default in place of each None or "auto"."""
    provided = {name: value for name, value in options.items() if not is_unset(value)}
    tags = _get_tags(provided, facts)
    backbone = str(provided.get("backbone", _get_defaults(tags)["backbone"]))
    backbone = "none" if backbone.lower() == "none" else backbone
    if backbone != "none":
        tags.add("backbone")
    has_built_in_network = len(facts.user_networks) < 2
    usual_architecture = facts.space.architectures[0] if facts.space and has_built_in_network else "mlp"
    architecture = provided.get("architecture", _get_defaults(tags).get("architecture", usual_architecture))
    defaults = _get_defaults({*tags, architecture})
    defaults["architecture"] = architecture
    defaults["augment"] = 0 < facts.sample_count < defaults["augment_below"]
    defaults["bfloat16"] = "backbone" in tags and facts.has_native_bfloat16
    values = {name: provided[name] if name in provided else defaults[name] for name in options}
    config = Config({**values, "backbone": backbone})
    _validate_config(config)
    return config


def _get_tags(provided: Mapping[str, Any], facts: RunFacts) -> set[str]:
    # The hooks of a user's own method and a user's own ground cost are written for samples, not features.
    needs_samples = facts.method is None or provided.get("cost", "l2") not in ("l1", "l2")
    has_built_in_critic = "critic" not in facts.user_networks
    conditions = {
        "built_in_generator": "generator" not in facts.user_networks,
        "built_in_critic": has_built_in_critic,
        "accepts_backbone": has_built_in_critic and not needs_samples and provided.get("architecture") != "mlp",
        "low_dimensional": facts.space is not None and facts.space.size <= FEW_FEATURES,
        "no_penalty_given": provided.keys().isdisjoint(("penalty", "direction_penalty")),
    }
    space_traits = facts.space.traits if facts.space else ()
    return {facts.method or "", provided["optimizer"], *space_traits, *(tag for tag in conditions if conditions[tag])}


def _get_defaults(tags: set[str]) -> dict[str, Any]:
    return {name: value for row_tags, row in DEFAULTS if row_tags <= tags for name, value in row.items()}


def _validate_config(config: Config) -> None:
    require_choice("optimizer", config.optimizer, get_args(OptimizerName))
    require_choice("gradient_clip_algorithm", config.gradient_clip_algorithm, ("norm", "value"))
    require_count(critic_steps=config.critic_steps, accumulate_grad_batches=config.accumulate_grad_batches)
    require_positive(learning_rate=config.learning_rate, critic_rate_ratio=config.critic_rate_ratio)
    names = ("init_std", "decay_steps", "weight_decay", "critic_weight_decay", "gradient_clip_val")
    require_non_negative(**{name: config[name] for name in names})
    if not 0 <= config.ema < 1:
        raise InputError(f"ema must be at least 0 and below 1, not {config.ema}.")
    if not 0 <= config.decay_fraction <= 1:
        raise InputError(f"decay_fraction must be from 0 to 1, not {config.decay_fraction}.")
    if len(config.betas) != 2 or not all(0 <= beta < 1 for beta in config.betas):
        raise InputError(f"betas must be two numbers, each at least 0 and below 1, not {config.betas}.")
