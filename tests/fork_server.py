"""Run Python commands in forks of a server process that has already imported torch and Lightning.

A new interpreter spends about ten seconds on those imports. A fork has its own PID, process group, environment,
working directory and exit status, so signals and crashes behave as they do in a new interpreter.
"""

import atexit
import gc
import importlib
import multiprocessing.process
import os
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import types
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Client, Connection
from pathlib import Path
from typing import NamedTuple

PRELOADED_MODULES = (
    "lightning.pytorch.cli",
    "lightning_wgants.cli",
    "lightning_wgants.modules",
    "lightning_wgants.tasks.fitting",
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
    "timm",
)
# Prefixes of the variables that Python and the preloaded libraries read only once, at start-up.
STARTUP_VARIABLE_PREFIXES = (
    *("PYTHON", "LANG", "LC_", "HOME", "XDG_", "TMPDIR", "MPL", "HF_", "TORCH_", "CUDA_VISIBLE_DEVICES"),
    *("OMP_", "MKL_", "OPENBLAS_", "NUMBA_", "LOKY_"),
)
SERVER_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


class Request(NamedTuple):
    arguments: list[str]
    """The interpreter's arguments: `-m MODULE ...`, `-c CODE ...` or `SCRIPT ...`."""
    environment: dict[str, str]
    working_directory: str
    log_path: str
    process_group: int = 0
    """The process group to join, or 0 for a new one."""


class ForkedProcess:
    """The subset of `subprocess.Popen` that the tests and Lightning's launcher use."""

    def __init__(self, server_address, request):
        self.args = request.arguments
        self.returncode = None
        self._connection = Client(server_address)
        self._connection.send(request._asdict())
        self.pid = self._connection.recv()

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            if not self._connection.poll(timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = self._connection.recv()
        return self.returncode

    def send_signal(self, signal_number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal_number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def get_startup_variables(environment):
    names = environment.keys() - {"PYTHONPATH"}
    return {name: environment[name] for name in names if name.startswith(STARTUP_VARIABLE_PREFIXES)}


def is_fork_supported(environment):
    """Whether a fork behaves as a new interpreter with `environment` would. It cannot use CUDA or macOS frameworks."""
    if sys.platform != "linux" or environment.get("CUDA_VISIBLE_DEVICES") != "-1":
        return False
    return get_startup_variables(environment) == get_startup_variables(SERVER_ENVIRONMENT)


@cache
def start_server():
    """Start this process's server, and return its socket address. The server exits when its stdin closes."""
    # The finalizer of a TemporaryDirectory would delete it in a forked loader worker, which clears the atexit handlers.
    directory = tempfile.mkdtemp(prefix="wgants-fork-")
    atexit.register(shutil.rmtree, directory)
    address = os.path.join(directory, "socket")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            cwd=directory,
            env=SERVER_ENVIRONMENT,
            start_new_session=True,
        )
    atexit.register(server.communicate)
    return address


def fork_process(arguments, environment, log_path):
    request = Request(arguments, environment, os.getcwd(), str(Path(log_path).resolve()))
    return ForkedProcess(start_server(), request)


def preload_modules():
    gc.disable()
    for name in PRELOADED_MODULES:
        importlib.import_module(name)
    from lightning_wgants import wasserstein_distance

    wasserstein_distance([[0, 0], [1, 1]], [[0, 1], [2, 1]])  # the first call initializes Numba
    gc.freeze()
    gc.enable()
    atexit.register(gc.unfreeze)  # extension modules report frozen objects as leaks at exit


def reap_monitors(*_):
    """Unlike SIG_IGN, this adds their CPU time to the server's, where `time` reports it."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def serve_requests(listener):
    """Return a request in each process that is to run one. Exit in the server and in the monitor processes."""
    signal.signal(signal.SIGCHLD, reap_monitors)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        client_socket, _ = listener.accept()
        with Connection(client_socket.detach()) as connection:
            if os.fork() == 0:
                listener.close()
                return fork_and_monitor(connection)
    os._exit(0)


def fork_and_monitor(connection):
    """Return the request in the child. In the parent, send the child's PID and then its exit status, and exit."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    request = Request(**connection.recv())
    pid = os.fork()
    os.setpgid(pid, request.process_group)  # in both processes, so that neither continues before the group exists
    if pid == 0:
        return request
    try:
        connection.send(pid)
        _, wait_status = os.waitpid(pid, 0)
        connection.send(os.waitstatus_to_exitcode(wait_status))
    finally:
        os._exit(0)


def initialize_process(request):
    """Set the state that a new interpreter would get from its parent or compute during its imports."""
    import numpy as np
    import torch
    from lightning.fabric.utilities import rank_zero

    with open(os.devnull) as null_input, open(request.log_path, "a") as log:
        os.dup2(null_input.fileno(), 0)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.chdir(request.working_directory)
    multiprocessing.process.ORIGINAL_DIR = request.working_directory
    os.environ.clear()
    os.environ.update(request.environment)
    import_paths = request.environment.get("PYTHONPATH", "").split(os.pathsep)
    sys.path[:0] = [os.path.abspath(path) for path in import_paths if path]
    torch.seed()
    np.random.seed()
    rank_zero.rank_zero_only.rank = rank_zero._get_rank() or 0


def patch_rank_launcher(server_address, request):
    """Make Lightning's DDP launcher fork the other ranks too, in this process's group."""
    from lightning.pytorch.strategies.launchers import subprocess_script

    def fork_rank(command, env, cwd):
        rank_request = Request(command[1:], env, cwd or os.getcwd(), request.log_path, os.getpgrp())
        return ForkedProcess(server_address, rank_request)

    subprocess_script.subprocess = types.SimpleNamespace(Popen=fork_rank)


def run_main(arguments):
    match arguments:
        case ["-m", module_name, *options]:
            sys.argv = ["-m", *options]
            sys.path.insert(0, os.getcwd())
            runpy.run_module(module_name, run_name="__main__", alter_sys=True)
        case ["-c", code, *options]:
            sys.argv = ["-c", *options]
            sys.path.insert(0, "")
            exec(code, {"__name__": "__main__"})
        case [script_path, *_]:
            sys.argv = arguments
            sys.path.insert(0, os.path.dirname(os.path.abspath(script_path)))
            runpy.run_path(script_path, run_name="__main__")


def main():
    listener = socket.socket(fileno=int(sys.argv[1]))
    server_address = listener.getsockname()
    preload_modules()
    request = serve_requests(listener)
    initialize_process(request)
    patch_rank_launcher(server_address, request)
    run_main(request.arguments)


if __name__ == "__main__":
    main()
