"""A module's config and networks, from its construction through `setup` to its checkpoints."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

from lightning import LightningModule
from torch import Tensor, nn

from lightning_wgants import checkpoints
from lightning_wgants.datamodules.resolution import SplitRecord, inherit_split, resolve_space_and_split
from lightning_wgants.engine import Engine, internals
from lightning_wgants.engine.counters import StepCounters
from lightning_wgants.engine.hardware import require_sound
from lightning_wgants.engine.time_limit import forget_overtime
from lightning_wgants.engine.user_optimizers import CLI_HINT
from lightning_wgants.errors import InputError
from lightning_wgants.losses import Loss
from lightning_wgants.modules.config import Config, RunFacts, is_unset, resolve_config
from lightning_wgants.modules.fine_tuning import start_from
from lightning_wgants.modules.network_factory import NetworkFactory, check_user_network, infer_sample_shape
from lightning_wgants.networks import Design, Sampler
from lightning_wgants.networks.compiled import compile_in_place, unwrap_compiled
from lightning_wgants.networks.design import NETWORK_OPTIONS
from lightning_wgants.networks.modes import has_bfloat16
from lightning_wgants.packing import from_tensor, to_tensor
from lightning_wgants.spaces import Shape, Space, space_of_shape
from lightning_wgants.spaces.classes import Classes, named

_UNKNOWN_SHAPE = (
    "The shape of a sample is not known. Pass sample_shape, as in sample_shape=(3, 32, 32), "
    "or your own generator, or fit with one of this package's DataModules."
)


class GANLifecycle(LightningModule):
    """The networks are built as soon as the space is known: from an argument, the data or a checkpoint."""

    method_name: ClassVar[str | None] = None
    """The method's tag in the table of defaults. Subclasses inherit it."""
    generator: nn.Module
    critic: nn.Module
    sampler: Sampler
    objective: Loss
    config: Config

    def __init__(
        self,
        options: Mapping[str, Any],
        user_networks: Mapping[str, nn.Module],
        init_from: str | Path | None,
        classes: Any,
    ) -> None:
        super().__init__()
        self.init_from = init_from
        self.engine = Engine(self)
        self.builder: NetworkFactory | None = None
        self.split_record: SplitRecord = None
        """Which samples the run has held out, if its data came from one of this package's DataModules."""
        self.blending: dict[str, float] = {}
        """By class, the strength with which training rows are interpolated to prevent memorization."""
        self._options = dict(options)
        self._declared_classes: Classes = () if classes is None else named(classes)
        self._user_roles = frozenset(user_networks)
        self.config = resolve_config(options, RunFacts(self.method_name, None, self._user_roles))
        Design.from_options(self.config)  # validates the options
        if self._declared_classes and not self.config.conditional:
            raise InputError("The option `classes` is for a conditional model. Set conditional too.")
        networks = {role: unwrap_compiled(network) for role, network in user_networks.items()}
        for role, network in networks.items():
            check_user_network(role, network, self.config)
            self.add_module(role, network)
        self.user_classes = {role: checkpoints.class_path(network) for role, network in networks.items()}

    @property
    def space(self) -> Space:
        return self.get_sampler().space

    @property
    def backbone(self) -> str | None:
        """The name of the network whose features the critic takes."""
        return self.builder.design.backbone if self.builder else None

    @property
    def has_user_generator(self) -> bool:
        return "generator" in self._user_roles

    def get_sampler(self) -> Sampler:
        if self.builder is None:
            raise InputError(_UNKNOWN_SHAPE)
        return self.sampler

    def parameters(self, recurse: bool = True) -> Iterator[nn.Parameter]:
        if self.builder is None and not self._user_roles and internals.is_cli_building_optimizer():
            raise InputError(f"There are no parameters until sample_shape or the data is known. {CLI_HINT}")
        return super().parameters(recurse)

    # The config and the networks

    def _configure_from_shape(self, sample_shape: Shape | None) -> None:
        if self.has_user_generator:
            sample_shape = infer_sample_shape(self.generator, self.config, sample_shape)
        if sample_shape:
            self._configure_networks(space_of_shape(sample_shape).with_classes(self._declared_classes))

    def _configure_networks(self, space: Space | None, sample_count: int = 0) -> None:
        """Resolve the config for `space`, and build the networks unless the existing ones fit."""
        trainer = internals.attached_trainer(self)
        device = trainer.strategy.root_device if trainer else self.device
        facts = RunFacts(self.method_name, space, self._user_roles, sample_count, has_bfloat16(device))
        self.config = resolve_config(self._options, facts)
        self._update_objective()
        if space is None:
            return
        previous = self.builder
        if previous and not (space.shapes_networks and previous.space.shapes_networks):
            previous.space.check_shape(space.shape, "The checkpoint's")
        self.builder = NetworkFactory(self.config, space, self._user_roles)
        if previous and self.builder.builds_same_networks(previous):
            self.sampler.space = space
            return
        for role, network in self.builder.build_networks().items():
            self.add_module(role, network)
        self.objective.prepare(self.critic)
        self.sampler = self.builder.build_sampler(self.generator)

    def _update_objective(self) -> None:
        raise NotImplementedError

    def _inherit_options(self, stored_options: Mapping[str, Any]) -> None:
        """Use a checkpoint's values for the options that the user left unset."""
        unset_names = {name for name, value in self._options.items() if is_unset(value)}
        if "critic" in self._user_roles:
            unset_names.discard("backbone")
        self._options |= {name: stored_options[name] for name in unset_names & stored_options.keys()}

    def _freeze_config(self) -> None:
        """From now on the config no longer follows the data, and `hparams` holds it."""
        self._options = dict(self.config)
        self.hparams.update(self._get_resolved_hparams())

    def _get_resolved_hparams(self) -> dict[str, Any]:
        names = (name for name, value in self.hparams.items() if name in self.config and is_unset(value))
        return {name: checkpoints.plain(self.config[name], name) for name in names}

    # Setup

    def setup(self, stage: str) -> None:
        self.automatic_optimization = False
        self.engine.setup()
        unwrap_compiled(self)
        self._attach_data(is_same_run=stage != "fit" and self.engine.counters.critic_updates > 0)
        internals.call_after_restore(self.trainer, self._finish_setup)
        if stage == "fit":
            internals.keep_scheduler_options(self.trainer)

    def _finish_setup(self, is_restored: bool) -> None:
        """Do what a restored checkpoint could make unnecessary: reading `init_from`, and loading a backbone."""
        if is_restored:
            self._attach_data(is_same_run=True)
        elif self.init_from is not None and not self.engine.counters.critic_updates:
            self._load_initial_weights(self.init_from)
        if self.trainer.state.fn == "fit":
            if self.config.conditional and not self.space.classes:
                raise InputError(
                    "With a loader of your own, name its classes, as in classes=10 or classes=['cat', 'dog']."
                )
            self._build_heads()
        if (compiler := internals.take_compiler(self)) and self.builder:  # the rest of a step cannot be traced
            compile_in_place(self.generator, compiler)
            compile_in_place(self.critic, compiler)
        if self.builder:
            require_sound(self, self.trainer.strategy.root_device)

    def _attach_data(self, is_same_run: bool) -> None:
        space = self.space if self.builder else None
        is_trained = self.engine.counters.critic_updates > 0
        classes = space.classes if space and is_trained else self._declared_classes
        space, self.split_record = resolve_space_and_split(
            self.trainer, space, self.split_record, is_same_run, self.config.conditional, classes
        )
        self._configure_networks(space)

    def _build_heads(self, state: Mapping[str, Tensor] | None = None) -> None:
        if self.builder is None:
            raise InputError(_UNKNOWN_SHAPE)
        self.builder.build_heads(self.critic, state)
        self.objective.prepare(self.critic)

    def _load_initial_weights(self, path: str | Path) -> None:
        checkpoint = checkpoints.read(path)
        self._inherit_options({name: checkpoint["hyper_parameters"][name] for name in NETWORK_OPTIONS})
        stored_space = checkpoints.space_in(checkpoint["state_dict"])
        space = self.space if self.builder else stored_space
        if space.shape == stored_space.shape or stored_space.shapes_networks:
            classes = (self.builder and space.classes) or self._declared_classes or stored_space.classes
            space = stored_space.with_classes(classes if self.config.conditional else ())
        self._configure_networks(space)
        self._build_heads()
        start_from(checkpoint, self.generator, self.critic, self.sampler)
        self.split_record = inherit_split(self.trainer, checkpoints.data_record(checkpoint), stored_space)
        self._attach_data(is_same_run=False)

    # Checkpoints

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.engine.check_finite()
        forget_overtime(self.trainer, checkpoint)
        checkpoint["hyper_parameters"] |= self._get_resolved_hparams()
        method = checkpoints.class_path(self)
        checkpoint[checkpoints.KEY] = {
            "format": checkpoints.FORMAT,
            "method": method,
            "own_networks": self.user_classes,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoints.upgrade(checkpoint, "The file")
        self._inherit_options(checkpoint["hyper_parameters"])
        if internals.attached_trainer(self):
            checkpoints.require_same_method(checkpoint, type(self).__name__, self.config.optimizer)

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        unwrap_compiled(self)
        return super().state_dict(*arguments, **options)

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        unwrap_compiled(self)
        if checkpoints.SPACE in state_dict:
            space = checkpoints.space_in(state_dict)
            if bool(space.classes) != self.config.conditional:
                raise InputError(
                    f"The checkpoint has conditional={bool(space.classes)}. To change that, use init_from."
                )
            self._configure_networks(space)
            critic_state = checkpoints.section(state_dict, "critic")
            self._build_heads(critic_state)
            self.objective.prepare_for(self.critic, critic_state)
        with checkpoints.explain_state_mismatch("The checkpoint's weights"):
            return super().load_state_dict(state_dict, strict, assign)

    def get_extra_state(self) -> Tensor:
        """It travels with the weights, which are all that a spawned rank hands back."""
        counters = asdict(self.engine.counters)
        del counters["accumulated_batches"]
        return to_tensor({**counters, "blending": self.blending, "data": self.split_record})

    def set_extra_state(self, state: Tensor) -> None:
        values = from_tensor(state)
        self.split_record = values.pop("data")
        self.blending = values.pop("blending")
        self.engine.counters = StepCounters(**values)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *arguments: Any, **options: Any) -> Self:
        source = checkpoint_path if options.get("weights_only") is False else internals.defused(checkpoint_path)
        return super().load_from_checkpoint(source, *arguments, **options)
