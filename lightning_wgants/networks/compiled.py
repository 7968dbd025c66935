"""Compile networks in place, as `nn.Module.compile` does, so that their weights keep their names."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import nn


def uncompiled(network: nn.Module) -> nn.Module:
    """Return the network inside a wrapper from `torch.compile`, or else `network` itself."""
    return getattr(network, "_orig_mod", network)


def compile_in_place(network: nn.Module, compiler: Callable[[Any], Any]) -> None:
    """As `network.compile()`, with the settings of an existing compiler. Dynamo traces torch's own containers only
    from a user's frame.
    """
    network._compiled_call_impl = compiler(lambda *arguments, **options: network._call_impl(*arguments, **options))


def unwrap_compiled(network: Any) -> Any:
    """Return `network` with each wrapper from `torch.compile`, at any depth, replaced by in-place compilation."""
    if (inner := uncompiled(network)) is not network:
        compile_in_place(inner, network.dynamo_ctx)
    for name, child in inner.named_children() if isinstance(inner, nn.Module) else ():
        if (unwrapped := unwrap_compiled(child)) is not child:
            inner.add_module(name, unwrapped)
    return inner


def eagerly() -> AbstractContextManager:
    """Compiled networks run as written. Nothing can be compiled before the compiler's slow import."""
    may_run_compiled = "torch._dynamo" in sys.modules and not torch.compiler.is_compiling()
    return torch.compiler.set_stance("force_eager") if may_run_compiled else nullcontext()
