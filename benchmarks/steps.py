"""Training steps, beam decoding and the reward, beside a peer: steps.py RUN [--peer FILE]"""

import argparse

import torch
from timing import machine, median_seconds, peer_cases, row
from workload import SAMPLES, Workload

from seqcritic.models.hardware import has_bf16
from seqcritic.rewards.base import Output
from seqcritic.rewards.metric import MetricReward
from seqcritic.search.outputs import decode
from seqcritic.search.sampling import sample

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("--peer")
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--rounds", type=int, default=10)
parser.add_argument("--only", default="", help="part of a case's name")
options = parser.parse_args()

WARM_UP = 3
work = Workload(options.run, options.batch_size, max_length=20)
policy = work.policy


def beam(precision):
    decoding = work.decoding.changed(beam_size=5, precision=precision)
    return lambda n: decode(policy, work.examples_of(n), decoding)


def drawn(number):
    """Five samples for each image: the same outputs go to both sides' reward."""
    examples = work.examples_of(number)
    found = sample(policy, policy.collate(examples), 20, samples=SAMPLES, seed=[number]).sequences
    outputs = [
        Output(policy.tokenizer.decode(y), y[-1] == policy.tokenizer.eos) for y in found.tolist()
    ]
    return outputs, [examples[owner] for owner in found.owners.tolist()]


work.samples = [drawn(number) for number in range(WARM_UP + options.rounds)]
reward = MetricReward(work.examples, {"cider-d": 1.0})
cases = {
    "cross-entropy step": lambda p: work.step("cross-entropy", p),
    "self-critical step, greedy": lambda p: work.step("self-critical", p, baseline="greedy"),
    "self-critical step, leave-one-out": lambda p: work.step(
        "self-critical", p, baseline="leave-one-out"
    ),
    "beam 5": beam,
    "CIDEr-D reward": lambda _: lambda n: reward(*work.samples[n]),
}
peer = peer_cases(options.peer, work)
words = [len(output.text.split()) for outputs, _ in work.samples for output in outputs]
print(f"{machine()}; batch {options.batch_size} × 5; {sum(words) / len(words):.1f} words a sample")
for name, make in cases.items():
    if options.only not in name:
        continue
    both = has_bf16(torch.device("cpu")) and "reward" not in name
    sides = {f"ours {precision}": make(precision) for precision in ["bf16"] * both + ["fp32"]}
    sides |= {f"peer {label}": side for label, side in peer.get(name, {}).items()}
    seconds = median_seconds(sides, options.rounds, WARM_UP)
    row(name, *(f"{side} {1000 * value:.4g} ms" for side, value in seconds.items()))
