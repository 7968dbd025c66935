"""Write the averaged generator in formats that need nothing from this package."""

import warnings
from copy import deepcopy

import torch
from torch import Tensor, nn

from lightning_wgants.errors import InputError, import_extra
from lightning_wgants.networks.conditional import call
from lightning_wgants.networks.sampler import Sampler
from lightning_wgants.outputs import Output


class _Standalone(nn.Module):
    label: Tensor | None

    def __init__(self, sampler: Sampler, label: Tensor | None) -> None:
        super().__init__()
        sampler.calibrate()
        self.network = deepcopy(sampler.network).cpu().to(memory_format=torch.contiguous_format)
        self.space = sampler.space
        self.register_buffer("label", label)

    def forward(self, latents: Tensor, labels: Tensor | None = None) -> Tensor:
        labels = labels if self.label is None else self.label.expand(latents.shape[0])
        return self.space.decode(call(self.network, latents, labels).contiguous())


def export(sampler: Sampler, output: Output, label: str | int | None = None) -> None:
    """Write a .pt2 or .onnx file that maps any number of standard normal latents to samples.

    A conditional generator's file also takes a label for each latent, unless it is given one `label` for all.
    """
    suffix = output.path.suffix.lower()
    if suffix not in (".pt2", ".onnx"):
        raise InputError(f"The exported file must end in .pt2 or .onnx, but is {output.path}.")
    sampler.space.check_exportable()
    if suffix == ".onnx":
        import_extra("onnxscript", "onnx", "Writing ONNX")
    network = _Standalone(sampler, None if label is None else sampler.places(label)).eval()
    labels = sampler.labels(0, 2) if label is None else None
    example = (sampler.latents(0, 2, seed=0), *(() if labels is None else (labels,)))
    free_batch = ({0: torch.export.Dim("batch", min=1)},) * len(example)
    network(*example)  # the space makes its tensors on first use, which must not be while tracing
    with output.file() as partial, partial.open("wb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # the exporters' own use of deprecated torch classes
        warnings.filterwarnings("ignore", ".*axis name")  # both inputs share one
        program = torch.export.export(network, example, dynamic_shapes=free_batch)
        _remove_stack_traces(program)
        if suffix == ".pt2":
            torch.export.save(program, file)
        else:
            converted = torch.onnx.export(program, output_names=["samples"], dynamic_shapes=free_batch, verbose=False)
            assert converted is not None
            _remove_onnx_metadata(converted)
            file.write(converted.model_proto.SerializeToString())


def _remove_stack_traces(program: torch.export.ExportedProgram) -> None:
    """Each node's stack trace holds absolute paths and source lines from the exporting machine."""
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            for node in module.graph.nodes:
                node.meta.pop("stack_trace", None)


def _remove_onnx_metadata(program: "torch.onnx.ONNXProgram") -> None:
    """The conversion traces the graph again, and stores the new stack traces as node metadata."""
    from onnxscript.ir.passes import common

    common.ClearMetadataAndDocStringPass()(program.model)
