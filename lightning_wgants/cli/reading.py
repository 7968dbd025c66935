"""The options with which `distance` and `select` read their data."""

from argparse import Namespace
from dataclasses import fields
from typing import get_args

from lightning_wgants.cli.parser import Parser, natural
from lightning_wgants.readers.arrays import Layout
from lightning_wgants.tasks.inputs import Reading


def add_reading_options(parser: Parser) -> None:
    parser.add_argument("--seed", type=natural, default=0)
    parser.add_argument("--json", action="store_true")
    images = parser.add_argument_group("images")
    images.add_argument(
        "--extractor",
        help="compare features: inception, dinov2, timm/MODEL[@SIZE] or digits. pixels needs no download",
    )
    images.add_argument(
        "--image_size",
        type=int,
        help="the side that a folder's images are resized to (default: that of an array beside it, "
        "or else 64 for pixels, 28 for digits and 224 for the other extractors)",
    )
    images.add_argument(
        "--value_range", type=float, nargs=2, metavar=("BLACK", "WHITE"), help="of arrays, and images of over 8 bits"
    )
    arrays = parser.add_argument_group("arrays, where they are ambiguous")
    arrays.add_argument("--key", help="the array to use in a .npz")
    arrays.add_argument("--layout", choices=get_args(Layout))
    tables = parser.add_argument_group("tables")
    tables.add_argument("--columns", nargs="+", help="the features, by name, or by position from 1 without a header")
    tables.add_argument("--header", choices=("true", "false"), help="only where it is ambiguous")
    tables.add_argument("--decimal", choices=(".", ","), help="only where it is ambiguous")
    tables.add_argument("--delimiter", help="a character, tab or space, only where it is ambiguous")
    tables.add_argument("--encoding", help="of a file in neither UTF-8, UTF-16 nor Windows-1252")
    tables.add_argument("--standardize", action="store_true", help="scale by the first set's column deviations")


def reading(options: Namespace) -> Reading:
    given = {field.name: getattr(options, field.name) for field in fields(Reading)}
    return Reading(**given | {"header": options.header and options.header == "true"})
