"""Write samples from a checkpoint's averaged generator.

The extension of --out picks the form:
  .png, .jpg  a grid of images, with a row for each class, or a plot of rows or signals
  .npy        uint8 NHWC images, or anything else as floats in the data's own units
  .npz        the same, with a conditional model's labels and classes
  .csv        rows, with the table's own columns and types. Also .tsv and .parquet
  .gif        a grid that moves through the latent space, in a loop
  none        a new or empty folder of PNG files, with a folder in it for each class
"""

from pathlib import Path

from lightning_wgants import tasks
from lightning_wgants.cli.parser import Parser, positive
from lightning_wgants.outputs import Output


def main(arguments: list[str]) -> None:
    parser = Parser("sample", __doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--out", default=Output(Path("samples.png")), help="default: samples.png, or .csv for a table")
    parser.add_argument("--count", type=positive, help="in all (default: 64, or 8 of each class)")
    parser.add_argument("--seed", type=int, default=0, help="sample i depends on this and on i alone (default: 0)")
    parser.add_argument("--batch_size", type=positive, help="samples to compute at once")
    parser.add_argument(
        "--where", nargs="+", action="extend", default=[], metavar="COLUMN=VALUE", help="fix a table's column"
    )
    parser.add_argument("--label", nargs="+", action="extend", help="the name or number of a class (default: all)")
    parser.add_argument("--truncation", type=float, default=1.0, help="below 1, safer images of less variety")
    parser.add_force()
    parser.add_trust()
    options = vars(parser.parse_args(arguments))
    pairs = [condition.partition("=") for condition in options.pop("where")]
    where = {name.strip(): value for name, _, value in pairs}
    if len(where) < len(pairs) or not all(sign for _, sign, _ in pairs):
        parser.error("--where takes COLUMN=VALUE, once for each column")
    print(tasks.sample(**options, where=where))
