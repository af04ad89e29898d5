"""Whole updates: each objective on each run's model, and beside the peers."""

from dataclasses import replace

import torch

from benchmarks.timing import compare, peer_cases
from benchmarks.workload import SAMPLES, Workload
from seqcritic.models.hardware import has_bf16
from seqcritic.objectives.base import Progress
from seqcritic.objectives.off_policy import OffPolicy
from seqcritic.rewards.base import Output
from seqcritic.rewards.metric import MetricReward
from seqcritic.search.outputs import decode
from seqcritic.search.sampling import sample
from seqcritic.tasks.registry import TASKS

OBJECTIVES = {
    "scheduled sampling": ("scheduled-sampling", {"gold": 0.75}),
    "self-critical": ("self-critical", {}),
    "MIXER": ("mixer", {"forced": 6}),
    "beam optimization": ("beam-optimization", {"beam_size": 6}),
}
PRECISIONS = ["bf16"] * has_bf16(torch.device("cpu")) + ["fp32"]
ROUNDS = 4


def objectives(options):
    """The floor is cross-entropy on the same inputs. With one reference, it has fewer tokens."""
    for run in options.runs:
        work = Workload(run, max_length=20)
        for size in (8, 32):
            work.cut(size)
            steps = {name: work.step(kind, **keys) for name, (kind, keys) in OBJECTIVES.items()}
            steps["off-policy ratings"] = _off_policy(work)
            sides = {"ours": work.step("cross-entropy"), **steps}
            compare(f"a cross-entropy step, {work.name}", f"{size} inputs", sides, ROUNDS, 2)


def _off_policy(work):
    update = work.updater("cross-entropy")
    update.objective = OffPolicy(0.5)

    def take(number):
        rated = [
            replace(e, columns={"ratings": [1.0] * len(e.references)})
            for e in work.examples_of(number)
        ]
        update(work.policy.collate(rated), Progress(0, (number,)), 0.0)

    return take


def beside_peers(options):
    for run in options.runs:
        work = Workload(run, max_length=20)
        path = dict(options.peer).get(work.model.task.name)
        if path and work.recipe.model.kind == "transformer":
            (_captions if work.model.task is TASKS["captions"] else _translation)(work, path)


def _captions(work, path):
    def drawn(number):
        """Five samples for each image: the same outputs go to both sides' reward."""
        examples, own = work.examples_of(number), work.policy.tokenizer
        found = sample(
            work.policy, work.policy.collate(examples), 20, samples=SAMPLES, seed=[number]
        )
        outputs = [Output(own.decode(y), y[-1] in own.ends) for y in found.sequences.tolist()]
        return outputs, [
            examples[input_index] for input_index in found.sequences.batch_index.tolist()
        ]

    def beam(precision):
        decoding = work.decoding.changed(beam_size=5, precision=precision)
        return lambda number: decode(work.policy, work.examples_of(number), decoding)

    work.samples = [drawn(number) for number in range(12)]
    peer, reward = peer_cases(path, work), MetricReward(work.examples, {"cider-d": 1.0})
    words = [len(output.text.split()) for outputs, _ in work.samples for output in outputs]
    cases = {
        "cross-entropy step": lambda precision: work.step("cross-entropy", precision),
        "self-critical step, leave-one-out": lambda precision: work.step(
            "self-critical", precision
        ),
        "beam 5": beam,
    }
    size = f"32 × 5, {sum(words) / len(words):.1f} words a sample"
    for name, make in cases.items():
        for precision in PRECISIONS:
            ours = make(precision)
            for number in range(3):
                ours(number)
            rounds = (5, 1) if "cross" in name else (1 + (work.recipe.model.width <= 256), 0)
            sides = {"ours": ours, f"the peer, {precision}": peer[name][precision]}
            later = {label: lambda n, side=side: side(n + 3) for label, side in sides.items()}
            compare(f"{name}, {work.name}, {precision}", size, later, *rounds)
    sides = {"ours": lambda number: reward(*work.samples[number]), **peer["CIDEr-D reward"]}
    compare("the CIDEr-D reward", "160 captions", sides, 9, 3)


def _translation(work, path):
    work.cut(work.recipe.stages[0].batch_size)
    peer = peer_cases(path, work)
    texts = [example.source for example in work.model.dataset().splits["test"]]
    for precision in PRECISIONS:
        sides = {"ours": work.step("cross-entropy", precision)}
        sides[f"the peer, {precision}"] = peer["cross-entropy step"][precision]
        compare(
            f"cross-entropy step, {work.name}, {precision}",
            f"{work.batch_size} pairs",
            sides,
            10,
            2,
        )
        for count in (20, 200):
            own, theirs = texts[:count], peer["translate"][precision]
            sides = {
                "ours": lambda _, t=own, p=precision: work.model.generate(t, beam=5, precision=p),
                f"the peer, {precision}": lambda _, t=own, f=theirs: f(t),
            }
            compare(f"beam 5, {work.name}, {precision}", f"{count} sentences", sides, 1, count < 50)
