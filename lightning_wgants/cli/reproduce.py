"""Run one of the paper's experiments, and write its figure or table with the raw numbers.

A restarted experiment skips the runs that it has finished. Where an official data set is not under its
path, a folder of JPEG files that you name stands in for it.
"""

from lightning_wgants.cli.parser import Parser
from lightning_wgants.tasks.reproduction import EXPERIMENTS, SIZES, reproduce


def main(arguments: list[str]) -> None:
    parser = Parser("reproduce", __doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    about = "seconds, to see that it runs; minutes on a CPU (default); or the paper's scale"
    parser.add_argument("--size", choices=SIZES, default="cpu", help=about)
    parser.add_argument("--out", default="results", help="default: results")
    parser.add_argument("--extractor", default="inception", help="table1's Inception network (default: inception)")
    for name in ("mnist", "cifar10", "lsun"):
        parser.add_argument(f"--{name}", default="data", metavar="PATH", help="default: data")
    parser.add_force()
    for path in reproduce(**vars(parser.parse_args(arguments))):
        print(path.read_text("utf-8") if path.suffix == ".md" else path)
