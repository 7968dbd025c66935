"""Train every method in a user's own Trainer, and write each rank's results. Run as: two_ranks.py RANKS."""

import sys

import torch
from helpers import METHODS, AfterBatch, MemoryLogger, method, quiet_trainer
from torch.utils.data import DataLoader, SubsetRandomSampler
from waits import per_step

from lightning_wgants import WGANTS
from lightning_wgants.callbacks import DistanceLogger, HeldOutDistance, QualityScores
from lightning_wgants.datamodules import DigitsDataModule
from lightning_wgants.metrics import WassersteinDistance

ranks, results = int(sys.argv[1]), {}


def fit(module, ckpt_path=None, callbacks=(), **options):
    logger, strategy = MemoryLogger(), "ddp" if ranks > 1 else "auto"
    trainer = quiet_trainer(
        max_steps=4, devices=ranks, strategy=strategy, logger=logger, callbacks=list(callbacks), **options
    )
    trainer.fit(module, datamodule=DigitsDataModule(batch_size=16 // ranks), ckpt_path=ckpt_path)
    return {"state": module.state_dict(), "batch": module.result[:2], "logged": logger.series}


for name in METHODS:
    torch.manual_seed(0)
    options = {"weight_scaling": True, "direction_penalty": 0.1} if name == "WGANTS" else {}
    module = method(name, architecture="mlp", width=16, critic_steps=2, augment=True, **options)
    callbacks = [DistanceLogger(), HeldOutDistance(50), QualityScores("raw", 51)] if name == "WGANTS" else []
    results[name] = fit(
        module, None, callbacks, precision="64-true", val_check_interval=4, check_val_every_n_epoch=None
    )

    if ranks > 1:
        save = AfterBatch(
            lambda trainer, m: m.result.stepped and trainer.global_step == 2 and trainer.save_checkpoint("2.ckpt")
        )
        results[f"{name} with BatchNorm"] = fit(method(name, width=4), None, [save])
        results[f"{name} resumed"] = fit(method(name, width=4), "2.ckpt")

    torch.manual_seed(0)
    module = method(name, architecture="mlp", width=16, conditional=True, **options)
    callbacks = [DistanceLogger(), QualityScores("raw", 51)] if name == "WGANTS" else []
    results[f"{name} by class"] = fit(
        module, None, callbacks, precision="64-true", val_check_interval=4, check_val_every_n_epoch=None
    )

sent, all_reduce = [], torch.distributed.all_reduce
torch.distributed.all_reduce = lambda x, *args, **kwargs: (
    sent.append(x.numel()),
    all_reduce(x, *args, **kwargs),
)[1]
module = WGANTS(architecture="mlp", width=4, scope="per_rank")
results["per rank"] = fit(module, precision="bf16-mixed")
results["sent"] = (
    sent,
    [sum(w.numel() for w in network.parameters()) for network in (module.critic, module.generator)],
)

torch.distributed.all_reduce = all_reduce
if ranks > 1:
    cases = {"global": {}, "per_rank": {"scope": "per_rank", "penalty": 1.0}, "classes": {"conditional": True}}
    cases["clouds"] = {"backbone": "timm/resnet18.a1_in1k"}
    results["traffic"] = {
        name: per_step(WGANTS(width=2, **options), DigitsDataModule(2), ranks, 48 if name == "clouds" else 16)[1:]
        for name, options in cases.items()
    }

rows = torch.randn(40, 1, 28, 28, generator=torch.Generator().manual_seed(0)).tanh()
torch.manual_seed(0)
tester = quiet_trainer(devices=ranks, strategy="ddp" if ranks > 1 else "auto", callbacks=[QualityScores(count=64)])
loader = DataLoader(rows, 4, sampler=SubsetRandomSampler(range(20, 40)))
results["tested"] = tester.test(WGANTS(sample_shape=(1, 28, 28)), loader, verbose=False)[0]

metric, points = WassersteinDistance(), torch.randn(2, 10, 3, generator=torch.Generator().manual_seed(0))
metric.update(module.ranks.mine(points[0]), real=True)
metric.update(module.ranks.mine(points[1]), real=False)
results["metric"] = metric.compute()
torch.save(results, f"{module.ranks.index}-of-{ranks}.pt")
module.trainer.strategy.barrier()
