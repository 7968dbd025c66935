"""What one critic head is trained on in one batch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor, nn

from lightning_wgants.networks.conditional import LabelBoundCritic

if TYPE_CHECKING:
    from lightning_wgants.losses.slope_penalty import CriticOutput
    from lightning_wgants.losses.transport import Transport


@dataclass(frozen=True, eq=False)
class CriticInput:
    """A pixel critic has one of these for each batch, and a feature critic one for each feature set.

    Attributes:
        head: The network that scores these samples.
        real: Real samples or features, shape (m, ...).
        fake: Generated ones, shape (n, ...).
        condition: The class of each real sample, and of the generated one at the same index.
        weight: The weight of this input in the total loss.
        solution: That of the transport problem between `real` and `fake`, once it is solved.
        output: The head's output on them, if it was computed with `solution` and the head has not changed since.
    """

    head: nn.Module
    real: Tensor
    fake: Tensor
    condition: Tensor | None = None
    weight: float = 1.0
    solution: "Transport | None" = None
    output: "CriticOutput | None" = None

    @property
    def critic(self) -> nn.Module:
        """The head as a function of samples alone."""
        return self.head if self.condition is None else LabelBoundCritic(self.head, self.condition)
