"""An argument parser whose complaints are one line long."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from typing import NoReturn

from lightning_wgants.errors import InputError


class Parser(ArgumentParser):
    def __init__(self, command: str, description: str | None, add_help: bool = True) -> None:
        super().__init__(
            f"wgants {command}".strip(),
            description=description,
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
            add_help=add_help,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def add_force(self) -> None:
        self.add_argument("--force", action="store_true", help="let an output that you name replace a file")

    def add_trust(self) -> None:
        about = "a class, module or package of yours that the checkpoint may import (repeatable)"
        self.add_argument("--trust", action="append", default=[], metavar="NAME", help=about)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"must be a positive whole number, not {text}")
    return int(text)


def natural(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"must be a whole number from 0, not {text}")
    return int(text)
