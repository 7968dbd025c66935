"""WGAN-QC (Liu, Gu and Samaras, 2019)."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor, nn

from lightning_wgants.errors import require_choice, require_non_negative
from lightning_wgants.losses.base import Loss
from lightning_wgants.losses.critic_input import CriticInput
from lightning_wgants.losses.scoring import score, score_and_slope
from lightning_wgants.losses.transport import SCOPES, Scope, Transport, transports


class QuadraticLoss(Loss):
    """The two-step method under the cost (K/2)‖x − y‖², with K = 1/dim, or 1 without `normalize_cost`.

    The critic minimises ½(mean D(y) − mean T_y)² + ½ mean (D(x) − T_x)²
    + γ/(2√K) · mean (‖∇D(x)‖ − K‖y_σ − x‖)², where y_σ is the partner of x and γ is `penalty`.
    """

    def __init__(self, penalty: float = 0.1, scope: Scope = "global", normalize_cost: bool = True) -> None:
        super().__init__()
        require_non_negative(penalty=penalty)
        require_choice("scope", scope, SCOPES)
        self.penalty, self.scope, self.normalize_cost = penalty, scope, normalize_cost

    def critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        return self.regress(critic, real, fake, self.solve(real, fake))

    def solve(self, real: Tensor, fake: Tensor) -> Transport:
        return self._solve_problems([(real, fake, self.context.labels)])[0]

    def solve_transport(self, inputs: Sequence[CriticInput]) -> list[CriticInput]:
        """Solve the problems of all of a batch's inputs at once."""
        solutions = self._solve_problems([(item.real, item.fake, item.condition) for item in inputs])
        return [replace(item, solution=solution) for item, solution in zip(inputs, solutions, strict=True)]

    def compute_critic_loss(self, critic_input: CriticInput) -> Tensor:
        if critic_input.solution is None:
            return super().compute_critic_loss(critic_input)
        return self.regress(critic_input.critic, critic_input.real, critic_input.fake, critic_input.solution)

    def _solve_problems(self, problems: Sequence[tuple[Tensor, Tensor, Tensor | None]]) -> list[Transport]:
        return transports(problems, "sqeuclidean", lambda real: self._k(real) / 2, self.scope, self.context)

    def regress(self, critic: nn.Module, real: Tensor, fake: Tensor, solution: Transport) -> Tensor:
        real, fake, k = real.detach(), fake.detach(), self._k(real)
        real_targets, fake_targets = solution.potentials.split([len(real), len(fake)])
        fake_scores, slopes = score_and_slope(critic, fake)
        real_error = solution.ranks.mean((score(critic, real) - real_targets).mean())
        slope_error = slopes.norm(dim=1) - k * solution.moves().norm(dim=1)
        regression = real_error.square() + (fake_scores - fake_targets).square().mean()
        return (regression + self.penalty / k**0.5 * slope_error.square().mean()) / 2

    def _k(self, real: Tensor) -> float:
        return 1 / real[0].numel() if self.normalize_cost else 1.0
