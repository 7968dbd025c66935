"""Choose which points of a pool to label: those whose distribution is closest to the pool's in W1.

The pool is an image folder, an array or a table. Indices count samples, or data rows, from 0.
"""

from pathlib import Path

from lightning_wgants.cli.parser import Parser, positive
from lightning_wgants.cli.reading import add_reading_options, reading
from lightning_wgants.cli.results import show
from lightning_wgants.files import local_path
from lightning_wgants.outputs import Output
from lightning_wgants.tasks.selecting import select


def main(arguments: list[str]) -> None:
    parser = Parser("select", __doc__)
    parser.add_argument("pool")
    parser.add_argument("--budget", type=positive, required=True, help="the number of new points")
    parser.add_argument(
        "--labeled",
        nargs="+",
        action="extend",
        default=[],
        help="points that count as chosen: indices, file names, or .csv or .txt lists of them such as --out writes",
    )
    parser.add_argument("--target", help="the data to be close to (default: the pool)")
    parser.add_argument("--out", help="write the choice to this CSV file")
    parser.add_argument("--sheet", help="a contact sheet of the chosen images (for a folder: selected.png)")
    parser.add_force()
    add_reading_options(parser)
    given = parser.parse_args(arguments)
    outputs = given.out, given.sheet or _default_sheet(local_path(given.pool).resolve()), given.force
    show(
        select(given.pool, given.budget, given.labeled, given.target, *outputs, given.seed, reading(given)), given.json
    )


def _default_sheet(pool: Path) -> Output | None:
    """Never among the pool's own images."""
    folder = pool.parent if Path.cwd().is_relative_to(pool) else Path()
    return Output(folder / "selected.png") if pool.is_dir() else None
