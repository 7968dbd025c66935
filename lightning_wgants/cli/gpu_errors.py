"""Turn the errors of a GPU that the installed torch does not support into advice."""

import re
import sys

_CAUSES = {
    r"driver on your system is too old|driver version is insufficient": "The NVIDIA driver is too old for",
    r"no kernel image is available|not compatible with devices with SM": "This GPU has no kernels in",
}
_NEWEST_IN_12 = 9  # the major compute capability
_INSTALL = "pip install --force-reinstall {} --index-url https://download.pytorch.org/whl/{}"
_OLD_BUILD = _INSTALL.format("torch==2.14.1 torchvision==0.29.1", "cu126")  # no later release has one for CUDA 12
_NEW_BUILD = _INSTALL.format('"torch<2.17" torchvision', "cu132")


def advice(error: RuntimeError) -> str | None:
    cause = next((cause for pattern, cause in _CAUSES.items() if re.search(pattern, str(error))), None)
    if cause is None or (torch := sys.modules.get("torch")) is None:
        return None
    is_new = "GPU" in cause and torch.cuda.is_initialized() and torch.cuda.get_device_capability()[0] > _NEWEST_IN_12
    has_old_build = str(torch.version.cuda).startswith("12.")
    if "driver" in cause:
        older = f" Or, for a card from before the RTX 50 and B200 series: {_OLD_BUILD}"
        remedy = f"Or update the driver.{'' if has_old_build else older}"
    elif is_new == has_old_build:
        remedy = f"Or install another build: {_NEW_BUILD if is_new else _OLD_BUILD}"
    else:
        remedy = f"The card is too {'new' if is_new else 'old'} for every build of this release."
    fault = f"{cause} torch {torch.__version__.partition('+')[0]} with CUDA {torch.version.cuda}."
    return f"{fault} To do without it, set CUDA_VISIBLE_DEVICES=-1.\n{remedy}"
