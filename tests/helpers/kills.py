"""Kill training at random moments, and compare what it ends with: kills.py FOLDER KILLS_PER_CASE

Forking from one process that has imported everything makes a kill cost no start-up.
"""

import json
import os
import random
import signal
import sys
import time
from pathlib import Path

import seqcritic
import seqcritic.api.training
from seqcritic.data.shapes import write_shapes
from seqcritic.runs.folder import RunFolder

SHORT = "max_steps = 5\nbatch_size = 8\ncheckpoint_every = 2\nvalidate_every = 3\n"
STAGES = [
    'objective = "cross-entropy"\nlearning_rate = 0.02\naverage = 0.5',
    'objective = "scheduled-sampling"',
    'objective = "self-critical"\nbaseline = "moving-average"\nkl = 0.1',
    'objective = "mixer"\nforced = 3',
    'objective = "ratings-off-policy"',
    'objective = "ratings-on-policy"\nimage_text = false',
    'objective = "ratings-control"',
    'objective = "beam-optimization"',
]


def write_job(folder, pretrained=None):
    """Every objective in one run."""
    data = write_shapes(folder / "data", 40)
    rows = [json.loads(line) for line in data.read_text().splitlines()]
    ratings = [
        {"image": row["file_name"], "caption": text, "rating": int("red" in text)}
        for row in rows[:14]
        for text in row["captions"]
    ]
    (folder / "data/r.json").write_text(json.dumps(ratings))
    model = 'encoder = "built-in"\ngrid = 2\nlayers = 1\nwidth = 16'
    text = f"[model]\n{'lora = 2' if pretrained else model}\n[decoding]\nmax_length = 8\n"
    text += "".join(f"[[stage]]\n{stage}\n{SHORT}" for stage in STAGES)
    (folder / "r.toml").write_text(text)
    options = {"recipe": folder / "r.toml", "ratings": folder / "data/r.json"}
    return data, options | {"start_from": pretrained}


def attempt(data, out, options, seconds=None):
    """Whether it finished before the kill."""
    if not (child := os.fork()):
        os.environ["SEQCRITIC_CACHE"] = f"{out}-cache"  # So that kills meet the cache too.
        sys.stderr = Path(f"{out}.log").open("a")  # noqa: SIM115
        try:
            seqcritic.train(data, out, **options)
        except BaseException as error:
            print(repr(error), flush=True)
            os._exit(1)
        os._exit(0)
    deadline = time.monotonic() + (seconds or 600)
    while not (found := os.waitpid(child, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            os.kill(child, signal.SIGKILL)
        time.sleep(0.001)
    assert os.waitstatus_to_exitcode(found[1]) in (0, -signal.SIGKILL)
    return found[1] == 0


def outcome(out):
    """The chosen weights, and every step's loss and gradient, which later weights decide."""
    run = RunFolder(out)
    weights = [run.weights_file(stage).read_bytes() for stage in run.results()]
    assert len(weights) == len(STAGES)
    assert not [*out.rglob("*.partial"), *out.rglob(".tmp*"), *out.rglob("checkpoint*")]
    return weights, [record for record in run.log() if "loss" in record]


def main(folder, wanted, pretrained=None):
    import scipy.stats  # noqa: F401
    import torch._dynamo  # noqa: F401  # An optimizer's first step imports it.

    data, options = write_job(folder, pretrained)
    seqcritic.score(["a"], [["a"]])
    began = time.monotonic()
    attempt(data, folder / "calm", options)
    whole, chance, kills, runs = time.monotonic() - began, random.Random(0), 0, 0
    while kills < wanted:
        out, longest = folder / f"killed-{runs}", whole / 30
        while not attempt(data, out, options, chance.uniform(0, longest)):
            kills, longest = kills + 1, longest * 1.1
        assert outcome(out) == outcome(folder / "calm")
        runs += 1
    print(f"{kills} kills in {runs} run(s), and each run ended as the undisturbed one did.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
