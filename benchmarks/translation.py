"""Translating a run's test split with beam 5, beside a peer: translation.py RUN [--peer FILE]"""

import argparse

from timing import machine, median_seconds, peer_cases, row
from workload import Workload

import seqcritic

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("--peer")
parser.add_argument("--sentences", type=int, nargs="+", default=[20, 1000])
parser.add_argument("--rounds", type=int, default=3)
options = parser.parse_args()

work = Workload(options.run, batch_size=None)
test, peer = work.model.dataset().splits["test"], peer_cases(options.peer, work)
translators = {
    f"ours {precision}": lambda texts, p=precision: work.model.generate(texts, beam=5, precision=p)
    for precision in ("fp32", "bf16")
} | {f"peer {label}": side for label, side in peer.get("translate", {}).items()}

print(machine())
for count in options.sentences:
    texts, found = [example.source for example in test[:count]], {}
    sides = {
        name: lambda _, name=name, texts=texts, found=found: found.update(
            {name: translators[name](texts)}
        )
        for name in translators
    }
    for name, seconds in median_seconds(sides, options.rounds, warm_up=count < 100).items():
        scores = seqcritic.score(found[name], [e.references for e in test[:count]], "sacrebleu")
        row(count, name, f"{seconds:.2f} s", f"sacreBLEU {scores.scores['sacrebleu']:.1f}")

sides = {
    f"ours {precision}": work.step("cross-entropy", precision) for precision in ("fp32", "bf16")
}
sides |= {f"peer {label}": side for label, side in peer.get("cross-entropy step", {}).items()}
for name, seconds in median_seconds(sides, rounds=8, warm_up=3).items():
    row("cross-entropy step", name, f"{1000 * seconds:.0f} ms")
