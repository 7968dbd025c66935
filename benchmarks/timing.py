"""Time rivals side by side."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor


def fastest(contenders, seconds=0.3, rounds=3):
    """Each function's best time in seconds. They take turns, so that drift hits all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for done in range(rounds):
        for name, function in contenders.items():
            if done and best[name] > 10 * seconds:
                continue
            time.sleep(0.05)  # the last contender's threads stop spinning
            deadline = time.perf_counter() + seconds / rounds
            while True:
                start = time.perf_counter()
                function()
                end = time.perf_counter()
                best[name] = min(best[name], end - start)
                if end > deadline:
                    break
    return best


def comparison(what, times):
    """A row of the table: "ours" against the fastest of the others."""
    peer = min((name for name in times if name != "ours"), key=times.get)
    return {
        "what": what,
        "ours, ms": 1000 * times["ours"],
        "best peer": peer,
        "peer, ms": 1000 * times[peer],
        "result": f"{times[peer] / times['ours']:.1f}×",
    }


def share(what, fraction):
    return {"what": what, "result": f"{fraction:.1%}"}


def one_thread_each():
    """A process for each core."""
    os.environ["OMP_NUM_THREADS"] = "1"
    return ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))
