"""Two updates of each objective on a toy model. Under a launcher, each process writes its own."""

import json
from dataclasses import replace
from pathlib import Path

import torch
from toy import example_for, toy_model

from seqcritic.models.hardware import Hardware
from seqcritic.objectives import baselines
from seqcritic.objectives.anchors import WithKl
from seqcritic.objectives.base import Progress
from seqcritic.objectives.beam_optimization import BeamOptimization
from seqcritic.objectives.cross_entropy import CrossEntropy, WithCrossEntropy
from seqcritic.objectives.mixer import Mixer
from seqcritic.objectives.off_policy import OffPolicy
from seqcritic.objectives.scheduled_sampling import ScheduledSampling
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.team import ALONE, Team
from seqcritic.training.recipe import load_recipe
from seqcritic.training.updater import Updater

KIND, TEXTS = "text transformer", ["cat", "dog owl", "owl owl cat", "dog cat dog owl"]
EXAMPLES = [
    replace(example_for(KIND, n, TEXTS[n % 3 :]), columns={"ratings": [1, 0, 0.8, 0.1][n % 3 :]})
    for n in range(7)
]


def reward(outputs, examples):
    return [len(output.text) / 9 + e.id / 5 for output, e in zip(outputs, examples, strict=True)]


def self_critical(baseline, **options):
    return lambda: SelfCritical(reward, 5, baseline(), 3, **options)


CASES = {
    "cross-entropy": lambda: CrossEntropy(0.1),
    "two-pass": lambda: ScheduledSampling(0.5),
    "sequential": lambda: ScheduledSampling(0.5, sequential=True),
    "leave-one-out": self_critical(baselines.LeaveOneOut, kl=0.1, start=toy_model(1, kind=KIND)),
    "greedy": self_critical(baselines.Greedy),
    "beam": self_critical(baselines.Beam),
    "batch-mean": self_critical(baselines.BatchMean),
    "moving-average": self_critical(baselines.MovingAverage),
    "critic": self_critical(lambda: baselines.Critic(8)),
    "mixer": lambda: Mixer(reward, 5, baselines.Critic(8), 2, 1),
    "beam-optimization": lambda: BeamOptimization(3, bleu_cost=True),
    "exact": lambda: WithKl(OffPolicy(0.5, 2, "exact"), 1.0, toy_model(1, kind=KIND), 4),
    "per-input": lambda: OffPolicy(0.5, 2, "per-input"),
    "per-batch": lambda: WithCrossEntropy(OffPolicy(0.5, 2, "per-batch"), 0.5, EXAMPLES),
}


def updates(case, micro_batch=None, team=ALONE):
    model, (stage,) = toy_model(kind=KIND, sharpness=1), load_recipe("cross-entropy").stages
    update = Updater(model, CASES[case]().double(), stage, Hardware.choose("cpu", "fp32", team))
    # Adam would blow up the rounding in a gradient that is zero.
    update.optimizer = torch.optim.SGD(
        update.optimizer.param_groups[0]["params"] + update.optimizer.param_groups[1]["params"]
    )
    steps = []
    for step in range(2):
        batch = model.collate(team.share(EXAMPLES))
        record = update(batch, Progress(0, (step,), micro_batch, team), 0.1)
        steps.append((torch.cat([p.detach().flatten() for p in model.parameters()]), record))
    return steps


if __name__ == "__main__":
    team = Team.join("cpu")
    # The first process cuts its four inputs in two, and the second keeps its three whole.
    found = {case: [(w.tolist(), r) for w, r in updates(case, 3, team)] for case in CASES}
    Path(f"{team.rank}.json").write_text(json.dumps(found))
