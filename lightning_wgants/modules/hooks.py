"""Call the hooks that take only `(real, fake)` on one `CriticInput` at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce

from torch import Tensor, nn

from lightning_wgants.engine import Engine
from lightning_wgants.losses import Context
from lightning_wgants.losses.critic_input import CriticInput
from lightning_wgants.ranks import Ranks

Update = Callable[[list[CriticInput]], list[CriticInput]]


@dataclass
class _BatchUpdate:
    update: Update
    last_head: nn.Module
    queued_inputs: list[CriticInput] = field(default_factory=list)
    updated_inputs: list[CriticInput] = field(default_factory=list)

    def flush(self) -> None:
        if self.queued_inputs:
            self.updated_inputs = self.update(self.queued_inputs)
            self.queued_inputs = []


class HookBinder(Context):
    """The only writer of the current input. It is also the losses' context, which gives them that input's labels."""

    def __init__(self, engine: Engine, count_head_updates: Callable[[], int]) -> None:
        self.engine = engine
        self.count_head_updates = count_head_updates
        self.current: CriticInput | None = None

    @contextmanager
    def bind_input(self, critic_input: CriticInput) -> Iterator[None]:
        """Within the block, `module.critic` is that input's head. An instance attribute hides the submodule."""
        attributes = vars(self.engine.module)
        outer_input = self.current
        self.current = critic_input
        attributes["critic"] = critic_input.head
        try:
            yield
        finally:
            self.current = outer_input
            del attributes["critic"]
            if outer_input is not None:
                attributes["critic"] = outer_input.head

    def get_input(self, real: Tensor, fake: Tensor) -> CriticInput:
        """Return the current input for these samples. If a hook has replaced them, its solution no longer holds."""
        current = self.current or CriticInput(self.engine.module.get_submodule("critic"), real, fake)
        if current.real is real and current.fake is fake:
            return current
        return replace(current, real=real, fake=fake, solution=None, output=None)

    def sum_losses(self, hook: Callable[[Tensor, Tensor], Tensor], inputs: Sequence[CriticInput]) -> Tensor:
        losses = []
        for critic_input in inputs:
            with self.bind_input(critic_input):
                loss = hook(critic_input.real, critic_input.fake)
            losses.append(loss if critic_input.weight == 1 else critic_input.weight * loss)
        return reduce(Tensor.add, losses)

    def run_updates(
        self, hook: Callable[[Tensor, Tensor], None], update: Update, inputs: Sequence[CriticInput]
    ) -> list[CriticInput]:
        """Call `hook` on each input, and return the result of `update` on those that it passed to `queue_update`."""
        self._batch = _BatchUpdate(update, inputs[-1].head)
        for critic_input in inputs:
            with self.bind_input(critic_input):
                hook(critic_input.real, critic_input.fake)
        self._batch.flush()
        updated_inputs = self._batch.updated_inputs
        del self._batch
        return updated_inputs

    def queue_update(self, critic_input: CriticInput) -> None:
        """The update runs once the last head is queued, so that all heads share one solver call and optimizer step."""
        self._batch.queued_inputs.append(critic_input)
        if critic_input.head is self._batch.last_head:
            self._batch.flush()

    @property
    def ranks(self) -> Ranks:
        return self.engine.ranks

    @property
    def labels(self) -> Tensor | None:
        return self.current.condition if self.current else None

    def is_penalty_due(self, interval: int) -> bool:
        return self.count_head_updates() % interval == 0

    def uniform(self, like: Tensor) -> Tensor:
        return self.engine.random.draw(len(like), *[1] * (like.ndim - 1))

    def timed(self, part: str) -> AbstractContextManager:
        return self.engine.time_section(part)

    def note(self, key: str, value: Tensor) -> None:
        self.engine.recorder.record_metric(key, value)
