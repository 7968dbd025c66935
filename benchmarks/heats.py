"""One run of the race: train for a fixed time on one thread, and score on held-out data along the way."""

import time
from dataclasses import dataclass, replace
from functools import cache

import torch
from lightning import Callback

import lightning_wgants
from lightning_wgants.experiments import settings
from lightning_wgants.experiments.quiet import bare_trainer
from lightning_wgants.experiments.store import Store
from lightning_wgants.metrics.extractors import load_extractor
from lightning_wgants.metrics.scorer import Scorer
from lightning_wgants.metrics.scores import frechet_distance

COUNT = 5000
load_data = cache(settings.load_data)


class TwoMeans(lightning_wgants.WGANTS):
    """The ablation: each side's potentials are replaced by their mean."""

    def critic_loss(self, real, fake):
        critic_input = self.hook_binder.get_input(real, fake)
        means = critic_input.solution.potentials.view(2, -1).mean(1).repeat_interleave(len(real))
        solution = replace(critic_input.solution, potentials=means)
        return self.objective.compute_critic_loss(replace(critic_input, solution=solution))


@dataclass(frozen=True)
class Heat:
    path: str
    method: str
    options: dict
    seconds: float
    seed: int
    tuning: bool = False
    """Tuning is scored on one part of the held-out data, and the result on another."""


class Clock(Callback):
    """Ties the rate's decay to the clock, and stops that clock while scoring.

    By default it is the process's CPU time, which for one thread is the wall time on an idle core.
    """

    def __init__(self, seconds, marks, score, now=time.process_time):
        self.now = now
        self.seconds, self.marks, self.score, self.curve = seconds, list(marks), score, []

    def on_train_batch_end(self, trainer, module, *_):
        if trainer.global_step <= 1:  # the first step loads compiled kernels
            self.start = self.now()
        elif module.result.stepped and self.marks:
            elapsed = self.now() - self.start
            module.schedule.decay_steps = trainer.global_step * self.seconds / elapsed
            if elapsed >= self.marks[0] * self.seconds:
                self.marks.pop(0)
                self.curve.append({"seconds": elapsed, "step": trainer.global_step, "fd": self.score(module)})
                self.start = self.now() - elapsed
                trainer.should_stop = not self.marks


@cache
def load_scorer(path, tuning):
    data = load_data("mnist", path)
    real = data.held_out.take(2 * COUNT)[0].chunk(2)[0 if tuning else 1]
    return Scorer(load_extractor("classifier", data.space, data.train_set.take), real, None)


def run_heat(store: Store, heat: Heat):
    def score(module):
        scorer = load_scorer(heat.path, heat.tuning)
        return frechet_distance(scorer.real_features.values, scorer.generated_features(module.sampler, COUNT).values)

    def train():
        torch.manual_seed(heat.seed)
        kind = TwoMeans if heat.method == "TwoMeans" else getattr(lightning_wgants, heat.method)
        clock = Clock(heat.seconds, [1] if heat.tuning else [0.25, 0.5, 1], score)
        trainer = bare_trainer(accelerator="cpu", callbacks=[clock])
        trainer.fit(kind(**heat.options), datamodule=load_data("mnist", heat.path))
        return clock.curve

    torch.set_num_threads(1)
    return store.once(f"mnist-{heat.method}-{heat.seed}", heat, train)
