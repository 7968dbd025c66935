"""Threads for kernels that release the GIL.

Numba's own pools are avoided: its OpenMP layer aborts in a forked child, and its portable one
aborts when two threads call it at once.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba

from lightning_wgants.cores import cores

WORK_PER_THREAD = 4_000_000
"""Multiply-adds below which waking a thread costs more than it saves."""
WORK_PER_CALL = 2_000_000_000
"""Multiply-adds after which a kernel returns to Python, which only then can honour Ctrl-C."""
UNCOUNTED: dict[str, Any] = {"cache": True, "nogil": True, "_nrt": False}
"""Options for a kernel that allocates nothing. Counting references to slices would stall its inner loops."""


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), "wgants")


def split(kernel: Callable[[int, int], object], rows: int, work: int) -> None:
    """Call `kernel(start, stop)` on ranges that cover `rows`, with as many threads as torch uses."""
    torch = sys.modules.get("torch")
    limit = torch.get_num_threads() if torch else vars(numba.config)["NUMBA_NUM_THREADS"]
    threads = max(1, min(limit, work // WORK_PER_THREAD))
    threads = min(threads, cores()) if threads > 1 else 1
    size = -(-rows // (4 * threads * (1 + work // (threads * WORK_PER_CALL)))) * 4
    for first in range(0, rows, threads * size):
        starts = range(first + size, min(first + threads * size, rows), size)
        others = [_pool(os.getpid()).submit(kernel, start, min(start + size, rows)) for start in starts]
        kernel(first, min(first + size, rows))
        for other in others:
            other.result()
