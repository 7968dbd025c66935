"""Callbacks for any Trainer. Their intervals and charts count generator steps."""

from lightning_wgants.callbacks.checkpoint import BestCheckpoint, SafeCheckpoint
from lightning_wgants.callbacks.copies import CopyReport
from lightning_wgants.callbacks.cores import CoreSharing
from lightning_wgants.callbacks.distance import DistanceLogger, HeldOutDistance
from lightning_wgants.callbacks.logger import RunLogger
from lightning_wgants.callbacks.pictures import CriticSurface, SampleGrid
from lightning_wgants.callbacks.progress import StepProgress
from lightning_wgants.callbacks.quality import QualityScores
from lightning_wgants.callbacks.timing import CriticTimer

__all__ = [
    "BestCheckpoint",
    "CopyReport",
    "CoreSharing",
    "CriticSurface",
    "CriticTimer",
    "DistanceLogger",
    "HeldOutDistance",
    "QualityScores",
    "RunLogger",
    "SafeCheckpoint",
    "SampleGrid",
    "StepProgress",
]
