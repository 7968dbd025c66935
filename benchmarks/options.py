"""The options that all benchmarks take."""

import argparse
from pathlib import Path


def parse(description, **more):
    """`more` maps further flags to the keywords of `add_argument`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--mnist", default="data")
    parser.add_argument("--cifar10", default="data", help="train/ and test/ folders of JPEG files, by class")
    parser.add_argument("--bedrooms", default="data/bedrooms", help="a folder of photos")
    parser.add_argument("--out", type=Path, default="results/benchmarks")
    for flag, keywords in more.items():
        parser.add_argument(flag if "nargs" in keywords else f"--{flag}", **keywords)
    return parser.parse_args()
