"""How many cores a process may keep busy."""

import os
from functools import cache


@cache
def cores() -> int:
    """Its affinity and any container's CPU quota count, both of which `os.cpu_count` ignores."""
    from joblib import cpu_count

    return cpu_count()


def keep_to_quota() -> None:
    """For a command, before it imports torch. OMP_NUM_THREADS is left to mean that the user has chosen."""
    if "OMP_NUM_THREADS" not in os.environ and cores() < (os.cpu_count() or 1):
        from threadpoolctl import threadpool_limits

        for name in ("MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # torch reads the first, with or without MKL
            os.environ.setdefault(name, str(cores()))
        threadpool_limits(cores())  # NumPy's threads have already started
