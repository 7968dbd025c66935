"""SN-WD: the Wasserstein loss under spectral normalisation (Miyato et al., 2018)."""

from collections.abc import Container

from torch import Tensor, nn
from torch.nn.utils.parametrizations import _SpectralNorm, spectral_norm
from torch.nn.utils.parametrize import is_parametrized, remove_parametrizations

from lightning_wgants.losses.base import Loss
from lightning_wgants.losses.scoring import gap
from lightning_wgants.networks.compiled import uncompiled
from lightning_wgants.networks.scaling import LINEAR, chain

_CONTRACTIONS = (nn.ReLU, nn.Tanh, nn.Flatten, nn.Identity)


class SpectralLoss(Loss):
    """The critic maximises mean D(real) − mean D(fake), with every trainable layer spectrally normalised."""

    def prepare(self, critic: nn.Module) -> None:
        for layer in list(critic.modules()):
            if isinstance(layer, LINEAR) and not is_parametrized(layer) and layer.weight.requires_grad:
                spectral_norm(layer)

    def prepare_for(self, critic: nn.Module, stored: Container[str]) -> None:
        """Normalise just the layers that are so in a `stored` state, whichever are frozen now."""
        for name, layer in list(critic.named_modules()):
            was = f"{name}.parametrizations.weight.0._u".lstrip(".") in stored
            if was and not is_parametrized(layer):
                spectral_norm(layer)
            elif not was and _is_normalised(layer):
                remove_parametrizations(layer, "weight", leave_parametrized=False)

    def critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        return -gap(critic, real, fake)

    def estimates_distance(self, critic: nn.Module) -> bool:
        """Only a plain chain of dense layers is held to a slope of 1.

        A convolution can stretch by more than its kernel's norm, and so can skip connections and fixed features.
        """
        return all(
            (isinstance(layer, nn.Linear) and _is_normalised(layer))
            or isinstance(layer, _CONTRACTIONS)
            or (isinstance(layer, nn.LeakyReLU) and abs(layer.negative_slope) <= 1)
            for layer in chain(uncompiled(critic))
        )


def _is_normalised(layer: nn.Module) -> bool:
    return is_parametrized(layer, "weight") and any(isinstance(part, _SpectralNorm) for part in layer.modules())
