"""The `wgants` command. It dispatches first, so each command imports only what it needs."""

import io
import sys
from importlib import import_module

from lightning_wgants import __version__
from lightning_wgants.cli.gpu_errors import advice
from lightning_wgants.cli.parser import Parser
from lightning_wgants.cores import keep_to_quota
from lightning_wgants.errors import InputError, RunError
from lightning_wgants.progress import discard, say

COMMANDS = {
    "fit": "train a GAN, or resume a run",
    "recipes": "list the recipes that `fit --config` takes",
    "sample": "write samples from a checkpoint",
    "evaluate": "score a checkpoint against its data",
    "export": "write a checkpoint's generator for torch.export or ONNX",
    "distance": "are two data sets different, where, and how far apart",
    "select": "choose which points to label",
    "dashboard": "create a W&B workspace for the runs of a project",
    "reproduce": "run one of the paper's experiments",
}


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    listing = "\n".join(f"  {name:<11}{summary}" for name, summary in COMMANDS.items())
    parser = Parser("", f"WGAN-TS and its rivals. `wgants COMMAND --help` gives the options.\n\n{listing}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND")
    parser.add_argument("--version", action="version", version=__version__)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name or a symbol that the console lacks must not end the command
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command = parser.parse_args(arguments[:1] or ["--help"]).command
        if command != "recipes":
            keep_to_quota()
        import_module(f"{__name__}.{command}").main(arguments[1:])
    except (InputError, RunError) as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except RuntimeError as error:
        if (text := advice(error)) is None:
            raise
        say(f"error: {text}")
        sys.exit(1)
    except BrokenPipeError:  # the reader of stdout has all that it wants
        discard(sys.stdout)
    except OSError as error:
        say(f"error: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
