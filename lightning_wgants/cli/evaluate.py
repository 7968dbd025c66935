"""Score a checkpoint's averaged generator against the data that it was trained on.

Several checkpoints give one table, on the same held-out data and features. Runs that differ only in their
seed share a row, with the mean and the deviation.

--data.path and the other --data options of `fit` point it at data that has moved, or at other data.
"""

from lightning_wgants import tasks
from lightning_wgants.cli.parser import Parser, positive
from lightning_wgants.cli.results import show
from lightning_wgants.files import local_path
from lightning_wgants.outputs import Output


def main(arguments: list[str]) -> None:
    parser = Parser("evaluate", __doc__)
    parser.add_argument("checkpoint", nargs="+")
    parser.add_argument(
        "--extractor",
        help="inception, inception:FILE, dinov2, timm/MODEL[@SIZE], classifier or raw "
        "(default: dinov2@70 for photos, classifier for digits and garments, raw for rows). "
        "An ImageNet model, such as inception, flatters a run whose critic has a backbone",
    )
    parser.add_argument("--count", type=positive, default=5000, help="samples, and the most real ones (default: 5000)")
    parser.add_argument("--reference", choices=("held_out", "train"), default="held_out", help="the real side of FID")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--neighbours", help="the picture of nearest neighbours (default: by the checkpoint)")
    parser.add_argument("--target", help="the column of a table to learn from the samples (default: the last)")
    parser.add_argument("--plot", help="the picture of a table's columns (default: by the checkpoint)")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--out", help="keep the scores in a .json or .csv file")
    parser.add_force()
    parser.add_trust()
    flags = dict.fromkeys(word.partition("=")[0] for word in arguments if word.startswith("--data"))
    names = [flag[2:] for flag in flags if flag.partition(".")[0] == "--data"]
    for name in names:  # the DataModule's own parser checks these
        parser.add_argument(f"--{name}", dest=name)
    options = vars(parser.parse_intermixed_args(arguments))

    data, as_json = {name: options.pop(name) for name in names}, options.pop("json")
    first, *others = options["checkpoint"]
    beside, options["checkpoint"] = local_path(first), options["checkpoint"] if others else first
    for option, ending in () if others else (("neighbours", "neighbours"), ("plot", "columns")):
        options[option] = options[option] or Output(beside.parent / f"{beside.stem}-{ending}.png")
    show(tasks.evaluate(data=data, **options), as_json)
