"""Check a SLURM job's task count, and requeue the job."""

import os
import shlex
import signal
import subprocess

from lightning import Trainer
from lightning.pytorch.plugins.environments import SLURMEnvironment

from lightning_wgants.engine import internals
from lightning_wgants.errors import InputError
from lightning_wgants.progress import say


def check_task_count(trainer: Trainer) -> None:
    """Under SLURM, Lightning starts no processes, so each device needs a task of its own."""
    if not isinstance(internals.get_cluster_environment(trainer), SLURMEnvironment):
        return
    node_count = int(os.environ.get("SLURM_NNODES", trainer.num_nodes))
    task_count = int(os.environ.get("SLURM_NTASKS", 1))
    tasks_per_node = os.environ.get("SLURM_NTASKS_PER_NODE")
    has_other_layout = node_count != trainer.num_nodes or tasks_per_node not in (None, str(trainer.num_devices))
    if has_other_layout or task_count != trainer.num_nodes * trainer.num_devices:
        per_node = f" --ntasks-per-node={tasks_per_node}" if tasks_per_node else ""
        raise InputError(
            f"SLURM has --nodes={node_count} --ntasks={task_count}{per_node}, but the Trainer has num_nodes="
            f"{trainer.num_nodes} and devices={trainer.num_devices}. Each device needs one task: use srun with "
            f"--nodes={trainer.num_nodes} --ntasks-per-node={trainer.num_devices}, or change --trainer.devices and "
            "--trainer.num_nodes."
        )


def get_requeue_signal(trainer: Trainer) -> signal.Signals | None:
    environment = internals.get_cluster_environment(trainer)
    return (
        environment.requeue_signal if isinstance(environment, SLURMEnvironment) and environment.auto_requeue else None
    )


def requeue_job() -> None:
    """Call on rank zero, once the checkpoint is written."""
    array_job_id = os.environ.get("SLURM_ARRAY_JOB_ID")
    job_id = f"{array_job_id}_{os.environ['SLURM_ARRAY_TASK_ID']}" if array_job_id else os.environ["SLURM_JOB_ID"]
    # With a shell, a missing scontrol gives a status instead of an exception.
    status = subprocess.call(shlex.join(["scontrol", "requeue", job_id]), shell=True)
    say(f"`scontrol requeue {job_id}` failed with status {status}." if status else f"Requeued SLURM job {job_id}.")
