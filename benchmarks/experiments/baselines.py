"""The seven baselines from one checkpoint, on one step budget: baselines.py RUN --out DIR

`train` gives validation CIDEr-D and is resumable. `measure` adds gradient variance and time, and
needs an idle machine.
"""

import argparse
import statistics
from pathlib import Path

import torch

import seqcritic
from benchmarks.timing import machine, row
from benchmarks.workload import SAMPLES, Workload
from seqcritic.objectives.base import Progress
from seqcritic.runs.folder import RunFolder

BASELINES = ["none", "greedy", "beam", "leave-one-out", "batch-mean", "moving-average", "critic"]
BATCHES, DRAWS = 4, 8

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("action", choices=["train", "measure"])
parser.add_argument("run")
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--steps", type=int, default=752)
parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
options = parser.parse_args()


def train(baseline, seed):
    keys = {"baseline": baseline, "max_steps": options.steps, "validate_every": options.steps}
    keys["samples"] = SAMPLES
    overrides = {f"self-critical.{key}": value for key, value in keys.items()}
    seqcritic.train(
        None,
        options.out / f"{baseline}-{seed}",
        recipe="self-critical",
        start_from=f"{options.run}:cross-entropy",
        overrides={**overrides, "seed": seed, "score_test": False},
    )


def gradient_variance(work, baseline):
    """The trace of the gradient's covariance over sampling, for a fixed batch, in fp32."""
    update = work.updater("self-critical", "fp32", baseline=baseline)
    objective = update.objective
    if state := objective.state_dict():  # Let it settle, with the generator held still.
        update.optimizer = torch.optim.Adam([torch.zeros(1), *objective.parameters()])
        for number in range(BATCHES, BATCHES + 100):
            work.policy.zero_grad()
            update(work.policy.collate(work.examples_of(number)), Progress(0, (number,)), 1.5e-4)
        state = {key: value.clone() for key, value in objective.state_dict().items()}
    variances = []
    for number in range(BATCHES):
        batch, gradients = work.policy.collate(work.examples_of(number)), []
        for draw in range(DRAWS):
            objective.load_state_dict(state)
            (chunk,) = objective(work.policy, batch, Progress(0, (number, draw)))
            parts = torch.autograd.grad(chunk.loss / chunk.count, list(work.policy.parameters()))
            gradients.append(torch.cat([part.flatten() for part in parts]))
        variances.append(torch.stack(gradients).var(0).sum().item())
    return statistics.mean(variances)


if options.action == "train":
    for seed in options.seeds:
        for baseline in BASELINES:
            train(baseline, seed)
else:
    work = Workload(options.run)
    print(machine())
    row("Baseline", "Validation CIDEr-D at the last step", "Gradient variance")
    for baseline in BASELINES:
        logs = [RunFolder(options.out / f"{baseline}-{seed}").log() for seed in options.seeds]
        scores = [log[-1]["validation"]["cider-d"] for log in logs]
        each = ", ".join(f"{score:.1f}" for score in scores)
        variance = gradient_variance(work, baseline)
        mean = statistics.mean(scores)
        row(baseline, f"{mean:.1f} ({each})", f"{variance:.3g}")
