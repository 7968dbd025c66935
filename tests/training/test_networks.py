import pytest
import torch
from helpers import AfterBatch, quiet_trainer
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from lightning_wgants import WGANTS
from lightning_wgants.datamodules import DigitsDataModule
from lightning_wgants.networks import Design
from lightning_wgants.networks.muon import Muon, orthogonalise
from lightning_wgants.spaces import Images
from lightning_wgants.spaces.augment import DRAWS, augment

SHAPES = [(1, 8, 8), (3, 9, 13), (1, 28, 28), (4, 33, 100), (3, 8, 256), (3, 255, 256)]


@pytest.mark.parametrize("architecture", ["dcgan", "resnet", "mlp"])
@pytest.mark.parametrize("shape", SHAPES)
def test_networks_fit_the_data_and_see_every_pixel(architecture, shape):
    torch.manual_seed(0)
    design = Design(architecture, 4, (5,))
    samples = design.generator(Images(shape))(torch.randn(2, 5))
    assert samples.shape == (2, *shape)
    assert samples.abs().max() <= 1
    (slope,) = torch.autograd.grad(design.critic(Images(shape))(samples).sum(), samples)
    assert slope.abs().sum(0).all()


def test_the_papers_networks():
    design = Design("dcgan", 64, (100,))
    widths = [m.out_channels for m in design.critic(Images((3, 64, 64))) if isinstance(m, nn.Conv2d)]
    assert widths == [64, 128, 256, 512]
    assert [m.num_features for m in design.generator(Images((3, 64, 64))) if isinstance(m, nn.BatchNorm2d)] == widths[
        ::-1
    ]


def test_the_sampled_generator_is_the_average_with_statistics_of_its_own():
    torch.manual_seed(0)
    generator = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3, affine=False))
    average = generator[0].weight.detach().clone()

    def follow(trainer, module):
        average.lerp_(generator[0].weight.detach(), 1 - min(0.9, trainer.global_step / (trainer.global_step + 9)))

    module = WGANTS(generator=generator, latent_shape=(4,), learning_rate=0.3, decay_fraction=0, ema=0.9)
    quiet_trainer(max_steps=100, callbacks=[AfterBatch(follow)]).fit(module, DataLoader(torch.randn(64, 3), 16))
    torch.testing.assert_close(module.sampler.network[0].weight, average)
    samples = module.sample(4000, seed=0)
    torch.testing.assert_close(samples.mean(0), torch.zeros(3), atol=0.1, rtol=0)
    torch.testing.assert_close(samples.std(0), torch.ones(3), atol=0.07, rtol=0)
    torch.testing.assert_close(module.sample(100, seed=0, batch_size=7), samples[:100])


def test_own_networks_and_loader_in_a_plain_trainer():
    class Critic(nn.Linear):
        def forward(self, x):
            return super().forward(x.view(len(x), -1))

    data = TensorDataset(2 * torch.rand(21, 3, 8, 8) - 1, torch.zeros(21))  # the last batch holds one image
    module = WGANTS(critic=Critic(192, 1), sample_shape=(3, 8, 8))
    before = module.critic.weight.clone()
    quiet_trainer(max_epochs=2).fit(module, DataLoader(data, 10))
    assert module.critic_updates == 6
    assert not torch.equal(module.critic.weight, before)


@pytest.mark.parametrize(
    ("options", "batch", "message"),
    [
        ({}, torch.zeros(4, 2), "Pass sample_shape"),
        ({"sample_shape": (3,)}, torch.zeros(4, 2), r"shape \(2,\), but the generator's have \(3,\)"),
        ({"sample_shape": (1, 8, 8)}, torch.full((4, 1, 8, 8), 255.0), "uint8, or floats in"),
        ({"sample_shape": (2,)}, "text", "must be a tensor"),
        ({"sample_shape": (8, 8, 3)}, torch.zeros(4, 8, 8, 3), "channels-last"),
        ({"sample_shape": (2,), "critic": nn.Linear(2, 2)}, torch.zeros(4, 2), "one number"),
        ({"generator": nn.Linear(7, 2)}, torch.zeros(4, 2), "latent_shape"),
    ],
)
def test_misfitting_data_is_explained(options, batch, message):
    with pytest.raises(ValueError, match=message):
        quiet_trainer(max_steps=1).fit(WGANTS(**options), DataLoader([batch], None))


@pytest.mark.parametrize(("count", "augmented"), [(100, True), (3000, False)])
def test_small_image_sets_are_augmented_by_default(count, augmented):
    module, seen = WGANTS(sample_shape=(1, 8, 8)), []
    module.critic.register_forward_pre_hook(lambda _, x: seen.append(x[0][:8]))
    quiet_trainer(max_steps=1).fit(module, DataLoader(torch.full((count, 1, 8, 8), 0.5), 8))
    assert (seen[0] != 0.5).any() == augmented


def test_augmentation_is_differentiable_and_only_moves_and_masks_at_neutral_colour():
    image = torch.rand(1, 3, 16, 16, dtype=torch.float64, requires_grad=True)
    moved = augment(image, torch.tensor([[0.5, 0.5, 0.5, 0.99, 0.5, 0, 0]], dtype=torch.float64))
    torch.testing.assert_close(moved[..., 5:14, :], image[..., 7:, :])
    assert not moved[..., :5, :5].any()
    draws = torch.rand(1, DRAWS, dtype=torch.float64)
    assert torch.autograd.gradcheck(lambda x: augment(x, draws), image, fast_mode=True)


@pytest.mark.parametrize("shape", [(16, 70), (70, 16)])
def test_orthogonalising_maps_the_singular_values_and_keeps_the_vectors(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    u, s, v = torch.linalg.svd(matrix / matrix.norm(), full_matrices=False)
    for _ in range(4):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    torch.testing.assert_close(orthogonalise(matrix), u * s @ v, atol=1e-4, rtol=0)


def test_muon_is_adam_on_thin_weights():
    weights = [nn.Parameter(torch.ones(3, 40)) for _ in range(2)]
    optimizers = Muon(weights[:1], 0.1, (0.5, 0.9)), torch.optim.Adam(weights[1:], 0.1, (0.5, 0.9))
    for gradient in torch.randn(4, 3, 40):
        for weight, optimizer in zip(weights, optimizers, strict=True):
            weight.grad = gradient.clone()
            optimizer.step()
    torch.testing.assert_close(*weights)


def test_fine_tuning_starts_a_new_run_from_the_weights():
    first = quiet_trainer(max_steps=3)
    first.fit(WGANTS(width=4), datamodule=DigitsDataModule())
    first.save_checkpoint("first.ckpt")
    second, module = quiet_trainer(max_steps=1), WGANTS(width=4, init_from="first.ckpt", learning_rate=1e-12)
    second.fit(module, datamodule=DigitsDataModule())
    assert second.global_step == 1
    torch.testing.assert_close(module.sample(8, seed=0), first.model.sample(8, seed=0))
    torch.testing.assert_close(module.critic.state_dict(), first.model.critic.state_dict())
    with pytest.raises(ValueError, match=r"width=4.*do not fit"):
        quiet_trainer(max_steps=1).fit(WGANTS(width=8, init_from="first.ckpt"), datamodule=DigitsDataModule())
    inheriting = WGANTS(init_from="first.ckpt")
    quiet_trainer(max_steps=1).fit(inheriting, datamodule=DigitsDataModule())
    assert inheriting.config.width == 4
