"""Print the speed table. Run it on an idle machine."""

import sys

from benchmarks import commands, loading, optimizers, sharing, steps, transport
from benchmarks.options import parse
from lightning_wgants.experiments.settings import load_data
from lightning_wgants.experiments.store import Store

PARTS = (
    transport.costs,
    transport.solver,
    transport.distance,
    transport.weighted,
    transport.line,
    transport.neighbours,
    steps.critic,
    optimizers.muon,
    steps.overhead,
    steps.shares,
    sharing.sharing,
    loading.loading,
    commands.commands,
)


def main():
    names = ", ".join(part.__name__ for part in PARTS)
    options = parse(__doc__, parts={"nargs": "*", "help": f"of {names} (default: all)"}, device={"default": "cpu"})
    images, rows = transport.image_rows(load_data("cifar10", options.cifar10)), []
    for part in PARTS:
        if part.__name__ in options.parts or not options.parts:
            for row in part(options, images):
                rows.append(row)
                print(*row.values(), file=sys.stderr)
    print(Store(options.out).table("speed", rows))


if __name__ == "__main__":
    main()
