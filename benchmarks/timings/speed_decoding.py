"""Each decoder on the first run's photos, from Python, beside greedy decoding."""

import seqcritic
from benchmarks.timing import compare

DECODERS = {
    "beam 3": {"beam": 3},
    "beam 5, no repeats": {"beam": 5, "no_repeat": 3},
    "diverse beam 6": {"beam": 6, "groups": 3},
    "top-p sampling": {"sample": True, "top_p": 0.9},
    "minimum Bayes risk, 32 samples": {"mbr": "cider-d"},
}


def measure(options):
    run = options.runs[0]
    model, both = seqcritic.load(run), seqcritic.load(run, ensemble=[run])
    photos = [example.source for example in model.dataset().splits["test"]]
    for own in (photos[:1], photos[:256]):
        cases = {"ours": (model, {"beam": 1}), "an ensemble of two": (both, {"beam": 1})}
        cases |= {name: (model, keys) for name, keys in DECODERS.items()}
        sides = {
            name: lambda _, m=m, k=k, o=own: m.generate(o, **k) for name, (m, k) in cases.items()
        }
        compare(
            "`generate`, greedy",
            f"{len(own)} photo(s)",
            sides,
            *((3, 1) if len(own) == 1 else (1, 0)),
        )
