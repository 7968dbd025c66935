"""Subset selection beside FasterPAM, k-means, k-centre and random: python -m benchmarks.selection

kmedoids is under the GPL, so it is a peer here and never a dependency of the package.
"""

import json
import subprocess
import sys
import time

import kmedoids
import numpy as np
import ot
import torch

from benchmarks.options import parse
from lightning_wgants import select
from lightning_wgants.experiments import baselines
from lightning_wgants.experiments.settings import load_data
from lightning_wgants.experiments.store import Store
from lightning_wgants.metrics.extractors import load_extractor
from lightning_wgants.metrics.scorer import Scorer
from lightning_wgants.spaces import Images

BUDGETS = (10, 100, 1000)
MEASURED = """
import sys
from lightning_wgants.cli import main
main(sys.argv[1:])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def exact(pool, chosen):
    return ot.emd2(
        [], [], torch.cdist(torch.tensor(pool), torch.tensor(pool[chosen])).double().numpy(), numItermax=10**10
    )


def faster_pam(pool, budget):
    distances = torch.cdist(*[torch.tensor(pool)] * 2).numpy()
    return exact(pool, kmedoids.fasterpam(distances, budget, random_state=0).medoids.astype(int))


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def main():
    options = parse(__doc__)
    mnist = baselines.principal_components(load_data("mnist", options.mnist).train_set.take(60_000)[0].numpy())
    images = load_data("cifar10", options.cifar10).train_set.take(20_000)[0]
    cifar = Scorer(
        load_extractor("timm/resnet18.a1_in1k@32", Images((3, 32, 32))), images, None
    ).real_features.values.numpy()
    select(mnist[:500], 5)  # loads the compiled kernels
    rows = []
    for name, features in (("MNIST", mnist), ("CIFAR-10", cifar)):
        for size in (5000, 20_000):
            for budget in BUDGETS:
                pool = features[:size]
                (choice, ours), (pam, theirs) = timed(select, pool, budget), timed(faster_pam, pool, budget)
                row = {
                    "pool": f"{name}, {size:,}",
                    "budget": budget,
                    "W₁": choice.distance,
                    "gap": f"{choice.gap:.1%}",
                    "FasterPAM": pam,
                }
                if size == 5000:
                    others = {
                        "k-means": baselines.k_means,
                        "k-centre": baselines.k_centre,
                        "random": baselines.at_random,
                    }
                    row |= {label: exact(pool, choose(pool, budget)) for label, choose in others.items()}
                rows.append(row | {"seconds": f"{ours:.1f}", "FasterPAM's": f"{theirs:.1f} ({theirs / ours:.1f}×)"})
                print(rows[-1], file=sys.stderr)
    options.out.mkdir(parents=True, exist_ok=True)
    np.save(options.out / "mnist.npy", mnist)
    for budget in BUDGETS[1:]:
        command = [sys.executable, "-c", MEASURED, "select", options.out / "mnist.npy", f"--budget={budget}", "--json"]
        output, seconds = timed(subprocess.check_output, command)
        result, peak = map(json.loads, output.splitlines())
        row = {"pool": "MNIST, 60,000", "budget": budget, "W₁": result["distance"], "gap": f"{result['gap']:.1%}"}
        rows.append(row | {"seconds": f"{seconds:.1f}, in {peak / 2**20:.1f} GiB"})
    print(Store(options.out).table("selection", rows))


if __name__ == "__main__":
    main()
