"""Write a checkpoint's averaged generator for torch.export (.pt2) or ONNX (.onnx).

The file maps a batch of standard normal latents, of any size, to NCHW images in [-1, 1] or to anything else
in the data's own units. A conditional model's also takes an int64 label for each, unless --label fixes it.
"""

from pathlib import Path

from lightning_wgants import tasks
from lightning_wgants.cli.parser import Parser
from lightning_wgants.outputs import Output


def main(arguments: list[str]) -> None:
    parser = Parser("export", __doc__)
    parser.add_argument("checkpoint")
    parser.add_argument(
        "--out", default=Output(Path("generator.pt2")), help="default: generator.pt2, or generator-2.pt2"
    )
    parser.add_argument("--label", help="the one class to make, by name or number")
    parser.add_force()
    parser.add_trust()
    options = vars(parser.parse_args(arguments))
    print(tasks.export(**options))
