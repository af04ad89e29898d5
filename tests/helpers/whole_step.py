"""Two updates of each objective on a toy model. Under a launcher, each process writes its own."""

import json
from dataclasses import replace
from pathlib import Path

import torch

from seqcritic.config.draft import load_recipe
from seqcritic.distributed import SINGLE_PROCESS, DistributedContext
from seqcritic.models.hardware import Hardware
from seqcritic.objectives import baselines
from seqcritic.objectives.base import Progress
from seqcritic.objectives.beam_optimization import BeamOptimization
from seqcritic.objectives.cross_entropy import CrossEntropy, WithCrossEntropy
from seqcritic.objectives.mixer import Mixer
from seqcritic.objectives.off_policy import OffPolicy
from seqcritic.objectives.regularizers import WithKl
from seqcritic.objectives.scheduled_sampling import ScheduledSampling
from seqcritic.objectives.self_critical import SelfCritical
from seqcritic.training.updater import Updater
from toy import example_for, toy_model

KIND, TEXTS = "text transformer", ["cat", "dog owl", "owl owl cat", "dog cat dog owl"]
EXAMPLES = [
    replace(example_for(KIND, n, TEXTS[n % 3 :]), columns={"ratings": [1, 0, 0.8, 0.1][n % 3 :]})
    for n in range(7)
]


def reward(outputs, examples):
    """It compares the outputs of a call, and minds their order."""
    longest = max(len(output.text) for output in outputs) + 1
    pairs = enumerate(zip(outputs, examples, strict=True))
    return [len(output.text) / longest + e.id / 5 + n / len(outputs) for n, (output, e) in pairs]


def self_critical(baseline, kl=0.0):
    return lambda start: SelfCritical(reward, 5, baseline(), 3, kl=kl, reference_policy=start)


def reference(device):
    return toy_model(1, kind=KIND).to(device)


CASES = {
    "cross-entropy": lambda _: CrossEntropy(0.1),
    "two-pass": lambda _: ScheduledSampling(0.5),
    "sequential": lambda _: ScheduledSampling(0.5, sequential=True),
    "leave-one-out": self_critical(baselines.LeaveOneOut, kl=0.1),
    "greedy": self_critical(baselines.Greedy),
    "beam": self_critical(baselines.Beam),
    "batch-mean": self_critical(baselines.BatchMean),
    "moving-average": self_critical(baselines.MovingAverage),
    "critic": self_critical(lambda: baselines.Critic(8)),
    "mixer": lambda _: Mixer(reward, 5, baselines.Critic(8), 2, 1),
    "beam-optimization": lambda _: BeamOptimization(3, bleu_cost=True),
    "exact": lambda start: WithKl(OffPolicy(0.5, 2, "exact"), 1.0, start, 4),
    "per-input": lambda _: OffPolicy(0.5, 2, "per-input"),
    "per-batch": lambda _: WithCrossEntropy(OffPolicy(0.5, 2, "per-batch"), 0.5, EXAMPLES),
}


def updates(case, micro_batch=None, distributed=SINGLE_PROCESS, device="cpu"):
    model, (stage,) = toy_model(kind=KIND, sharpness=1), load_recipe("cross-entropy").stages
    objective, hardware = (
        CASES[case](reference(device)),
        Hardware.choose(device, "fp32", distributed),
    )
    update = Updater(model.to(device), objective.double(), stage, hardware)
    # Adam would blow up the rounding in a gradient that is zero.
    update.optimizer = torch.optim.SGD(
        update.optimizer.param_groups[0]["params"] + update.optimizer.param_groups[1]["params"]
    )
    steps = []
    for step in range(2):
        batch = model.collate(distributed.shard(EXAMPLES))
        record = update(batch, Progress(0, (step,), micro_batch, distributed, EXAMPLES), 0.1)
        steps.append((torch.cat([p.detach().flatten() for p in model.parameters()]), record))
    return steps


if __name__ == "__main__":
    distributed = DistributedContext.join("cpu")
    # The first process cuts its four inputs in two, and the second keeps its three whole.
    found = {case: [(w.tolist(), r) for w, r in updates(case, 3, distributed)] for case in CASES}
    Path(f"{distributed.rank}.json").write_text(json.dumps(found))
