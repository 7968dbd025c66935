"""This package's Muon beside timm's, on the weights of the default networks."""

import copy

import torch
from timm.optim import Muon as TimmMuon

from benchmarks.timing import comparison, fastest
from lightning_wgants import WGANTS
from lightning_wgants.networks.muon import Muon

GENERATORS = {"digits": (1, 28, 28), "photos": (3, 64, 64), "rows": (16,)}


def muon(options, images):
    """timm's has four Newton–Schulz iterations here, as ours does."""
    for name, sample_shape in GENERATORS.items():
        generator = WGANTS(sample_shape=sample_shape).generator.to(options.device)
        ours = list(generator.parameters())
        timms = list(copy.deepcopy(generator).parameters())
        for parameter in ours + timms:
            parameter.grad = torch.randn_like(parameter)
        steps = {
            "ours": Muon(ours, 1e-6, (0.5, 0.99)).step,
            "timm.optim.Muon": TimmMuon(timms, 1e-6, momentum=0.5, ns_steps=4).step,
        }
        yield comparison(f"Muon step, generator for {name}", fastest(steps))
