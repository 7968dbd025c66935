"""What lets two manually optimized networks train on any precision and any number of ranks."""

from lightning_wgants.engine.engine import Engine
from lightning_wgants.engine.optimizer_step import CRITIC, GENERATOR
from lightning_wgants.engine.result import StepResult
from lightning_wgants.engine.trainee import Trainee, trainee

__all__ = ["CRITIC", "GENERATOR", "Engine", "StepResult", "Trainee", "trainee"]
