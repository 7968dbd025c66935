"""Are two image folders, arrays or tables different, and where?

A permutation test gives `p_value` and `different`, and names the columns, links or pictures that changed.
A change of schema, type or unit is a difference too. `not_tested` lists what the test left out.
Color images are tested in DINOv2's features, which are downloaded once. `--extractor pixels` needs no download.
`distance` is the exact Wasserstein distance, on pixels or on the numeric columns in their own units.
"""

import sys

from lightning_wgants.cli.parser import Parser, positive
from lightning_wgants.cli.reading import add_reading_options, reading
from lightning_wgants.cli.results import show
from lightning_wgants.ot import COSTS
from lightning_wgants.progress import discard
from lightning_wgants.tasks.distances import distance

DIFFERENT = 3


def main(arguments: list[str]) -> None:
    parser = Parser("distance", __doc__)
    parser.add_argument("a")
    parser.add_argument("b")
    parser.add_argument("--level", type=float, default=0.05, help="the accepted rate of false alarms (default: 0.05)")
    parser.add_argument("--check", action="store_true", help=f"exit with status {DIFFERENT} if they differ")
    parser.add_argument("--plot", metavar="PNG", help="draw where they differ")
    parser.add_force()
    parser.add_argument("--cost", choices=COSTS, default="l2", help="default: l2. Pixels run from -1 to 1")
    parser.add_argument("--subsample", type=positive, metavar="N", help="use at most N random samples of each set")
    add_reading_options(parser)
    given = parser.parse_args(arguments)
    options = {name: getattr(given, name) for name in ("cost", "subsample", "seed", "level", "plot", "force")}
    result = distance(given.a, given.b, reading=reading(given), **options)
    try:
        show(result, given.json)
    except BrokenPipeError:  # the status still counts
        discard(sys.stdout)
    if given.check and result["different"]:
        sys.exit(DIFFERENT)
