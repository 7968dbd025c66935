"""Training steps, beside the same work written plainly."""

import copy
import time

import numpy as np
import torch
from cvxopt import matrix, solvers, spmatrix
from lightning import Callback

from benchmarks.timing import comparison, share
from lightning_wgants import WGANTS
from lightning_wgants.batches import as_floats
from lightning_wgants.callbacks import CriticTimer
from lightning_wgants.datamodules import DigitsDataModule
from lightning_wgants.experiments.quiet import bare_trainer, quieten_lightning
from lightning_wgants.experiments.settings import load_data
from lightning_wgants.experiments.table2 import critic_time
from lightning_wgants.networks import Design
from lightning_wgants.networks.modes import has_bfloat16
from lightning_wgants.networks.muon import Muon
from lightning_wgants.ot import cost_matrix, solve
from lightning_wgants.spaces import Images
from lightning_wgants.tasks.fitting.builder import FitCLI
from lightning_wgants.tasks.fitting.plan import make_plan


def plain_critic_seconds(data, device, steps):
    """The published algorithm as one would first write it: broadcast costs, CVXOPT, separate passes."""
    design, n = Design("dcgan", 64, (100,)), 64
    generator, critic = (
        make(Images((3, 64, 64))).to(device, memory_format=torch.contiguous_format)
        for make in (design.generator, design.critic)
    )
    optimizer = torch.optim.Adam(critic.parameters(), 1e-4, (0.5, 0.999))
    pairs = np.arange(n * n)
    columns = np.r_[pairs // n, n + pairs % n].tolist()
    constraints = spmatrix([1.0] * n**2 + [-1.0] * n**2, [*range(n * n)] * 2, columns)[
        :, 1:
    ]  # the first potential is 0
    objective, times = matrix(np.r_[-np.ones(n - 1), np.ones(n)] / n), []
    for batch in data.train_set.take(n * (steps + 1))[0].split(n):
        real, start = as_floats(batch.to(device)), time.perf_counter()
        with torch.no_grad():
            fake = generator(torch.randn(n, 100, device=device)).contiguous()
            costs = (real[:, None] - fake[None]).abs().flatten(2).sum(2)
        result = solvers.lp(
            objective, constraints, matrix(costs.double().cpu().numpy().ravel()), options={"show_progress": False}
        )
        targets = torch.tensor([0, *result["x"]], device=device)
        targets -= targets.mean()
        for _ in range(5):
            optimizer.zero_grad()
            errors = critic(real).flatten() - targets[:n], critic(fake).flatten() - targets[n:]
            ((errors[0].square().mean() + errors[1].square().mean()) / 2).backward()
            optimizer.step()
        with torch.no_grad():
            s = max(((critic(real) - critic(fake).T) / costs).max().item(), 1)
            for depth, layer in enumerate((layer for layer in critic if hasattr(layer, "weight")), 1):
                layer.weight *= s ** (-1 / 5)
                layer.bias *= s ** (-depth / 5)
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return np.mean(times[1:])


def critic(options, images):
    data = load_data("cifar10", options.cifar10, image_size=64, batch_size=64)
    steps = 4 if options.device == "cpu" else 100
    plain = plain_critic_seconds(data, options.device, steps)
    for precision in ("32-true", "bf16-mixed") if has_bfloat16(torch.device(options.device)) else ("32-true",):
        ours = critic_time(data, "wgan_ts", True, steps, accelerator=options.device, precision=precision)
        times = {"ours": ours["time/critic"], "plain, float32": plain}
        yield comparison(f"Critic step, published settings, {precision}", times)


def bare_step(data):
    """The demo's arithmetic, with no Lightning, callbacks or logging."""
    module = WGANTS(sample_shape=(1, 28, 28))
    generator, critic, average = module.generator, module.critic, list(copy.deepcopy(module.generator).parameters())
    weights = [list(network.parameters()) for network in (critic, generator)]
    optimizers, images = [Muon(part, 2e-3, (0.0, 0.99)) for part in weights], data.train_set.take(4500)[0]

    def descend(k, loss):
        optimizers[k].zero_grad()
        loss.backward(inputs=weights[k])
        optimizers[k].step()

    def step(index):
        real, fake = as_floats(images[torch.randint(len(images), (32,))]), generator(torch.randn(32, 64)).contiguous()
        solution = solve(cost_matrix(real, fake).numpy() * (4 / 28))
        targets = torch.tensor(np.r_[solution.row_potential, solution.column_potential]).float()
        both = torch.cat([real, fake.detach()]).requires_grad_(index % 8 == 0)
        scores = critic(both).flatten()
        errors = scores - (targets - targets.mean())
        loss = errors.var(correction=0) + 0.01 * errors.mean().square()
        if both.requires_grad:
            loss = loss + 8 * torch.autograd.grad(scores.sum(), both, create_graph=True)[0].square().sum() / 64
        descend(0, loss)
        descend(1, -critic(fake).mean())
        with torch.no_grad():
            torch._foreach_lerp_(average, weights[1], 0.005)

    return step


class Laps(Callback):
    """Times blocks of steps, and after each one a block of the bare loop."""

    def __init__(self, bare=None, length=200):
        self.bare, self.length, self.fit, self.loop, self.start = bare, length, [], [], time.perf_counter()

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step and trainer.global_step % self.length == 0:
            middle = time.perf_counter()
            for index in range(self.length if self.bare else 0):
                self.bare(index)
            self.fit.append((middle - self.start) / self.length)
            self.start = time.perf_counter()
            self.loop.append((self.start - middle) / self.length)


def overhead(options, images):
    quieten_lightning()
    arguments = ["--trainer.max_steps=1001", f"--trainer.default_root_dir={options.out}", "--trainer.accelerator=cpu"]
    arguments += ["--trainer.limit_val_batches=0"]
    cli = FitCLI(arguments, make_plan(arguments))
    laps = Laps(bare_step(cli.datamodule))
    cli.trainer.callbacks.append(laps)
    cli.trainer.fit(cli.model, datamodule=cli.datamodule)
    fit, loop = min(laps.fit), min(laps.loop)
    row = share("Overhead of a `Trainer.fit` step of the demo", fit / loop - 1)
    yield {**row, "ours, ms": 1000 * fit, "best peer": "bare loop", "peer, ms": 1000 * loop}


def shares(options, images):
    photos = load_data("cifar10", options.cifar10)
    for name, data, settings in (
        ("64 digits", DigitsDataModule(64), {}),
        ("32 photos", photos, {}),
        ("32 photos by class", photos, {"conditional": True}),
    ):
        laps = Laps(length=200 if "digits" in name else 100)
        steps, callbacks = 2 * laps.length + 1, [laps, CriticTimer()]
        trainer = bare_trainer(max_steps=steps, log_every_n_steps=steps, callbacks=callbacks, profiler="simple")
        trainer.profiler.describe = lambda: None
        trainer.fit(WGANTS(**settings), datamodule=data)
        transport = sum(float(trainer.callback_metrics[f"time/{part}"]) for part in ("cost", "solve"))
        yield share(f"Costs and solves in a step on {name}", transport / laps.fit[-1])
        waits = trainer.profiler.recorded_durations["[_TrainingEpochLoop].train_dataloader_next"]
        yield share("Waiting for data in that step", np.mean(waits) / laps.fit[-1])
