"""Gather each dtype on two ranks, and train on integer loaders."""

import torch
from helpers import assert_same_state, quiet_trainer
from torch.utils.data import DataLoader

from lightning_wgants import WGANTS
from lightning_wgants.callbacks import DistanceLogger, HeldOutDistance

DTYPES = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool float16 bfloat16 float8_e4m3fn complex64"
ROWS = torch.randint(-30_000, 30_000, (16, 3), generator=torch.Generator().manual_seed(0))


def fit_rows(rows):
    torch.manual_seed(0)
    module = WGANTS(sample_shape=(3,), width=4)
    trainer = quiet_trainer(max_epochs=1, devices=2, strategy="ddp", callbacks=[DistanceLogger(), HeldOutDistance()])
    trainer.fit(module, DataLoader(rows, 4), DataLoader(rows, 4))
    return module


for rows in (ROWS.to(torch.int16), ROWS.abs().to(torch.uint16)):
    module = fit_rows(rows)
    assert_same_state(module.state_dict(), fit_rows(rows.float()).state_dict())

for name in DTYPES.split():
    values = torch.arange(12).view(2, 2, 3).to(getattr(torch, name))
    for expected in (values, values.transpose(1, 2), values[:, :1, 0], values[:, :0]):
        actual = module.ranks.gather(expected[module.ranks.index])
        assert actual.dtype == expected.dtype
        assert actual.tolist() == expected.flatten(0, 1).tolist(), name
module.trainer.strategy.barrier()
