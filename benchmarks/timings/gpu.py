"""Steps and beams on a GPU, at COCO's model size, on generated features and captions.

gpu.py FOLDER [--peer FILE] [--device NAME] [--steps N] [--rounds N]

It needs no data and no download. Both sides first learn the captions' lengths in `--steps` updates.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch

import seqcritic
from benchmarks.made_up import sentences
from benchmarks.timing import peer_cases, row
from benchmarks.workload import SAMPLES, Workload
from seqcritic.search.outputs import decode
from seqcritic.search.sampling import sample

IMAGES, REGIONS, FEATURES = 4096, 36, 2048
MAX_LENGTH = 20
RECIPE = """
score_test = false
model = {{ layers = 6, width = 512, heads = 8, min_count = 1 }}
stage = [{{ objective = "cross-entropy", max_steps = {}, batch_size = 64, learning_rate = 5e-4 }}]
"""
OTHER_OBJECTIVES = {
    "scheduled-sampling": {"gold": 0.75},
    "mixer": {"forced": 6},
    "beam-optimization": {"beam_size": 6},
}


def train(folder, device, steps):
    if not (folder / "captions.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        features = np.random.default_rng(0).random((IMAGES, REGIONS, FEATURES), np.float32)
        np.savez(folder / "features.npz", features=features, image_ids=np.arange(IMAGES))
        texts = sentences(5 * IMAGES, 9_500, 10.5, 1.0)
        captions = {str(n): texts[5 * n : 5 * n + 5] for n in range(IMAGES)}
        (folder / "captions.json").write_text(json.dumps(captions))
    (folder / "recipe.toml").write_text(RECIPE.format(steps))
    options = {"features": folder / "features.npz", "recipe": folder / "recipe.toml"}
    seqcritic.train(
        folder / "captions.json", folder / "run", overrides={"device": device}, **options
    )
    return folder / "run"


def compare(feature, size, sides, rounds):
    """The sides take turns. Each round has a new batch, as in training."""
    seconds, peaks = {name: [] for name in sides}, dict.fromkeys(sides, 0)
    for number in range(3 + rounds):
        for name, side in sides.items():
            torch.accelerator.synchronize()
            torch.accelerator.reset_peak_memory_stats()
            before, began = torch.accelerator.memory_allocated(), time.perf_counter()
            side(number)
            torch.accelerator.synchronize()
            seconds[name].append(time.perf_counter() - began)
            peaks[name] = torch.accelerator.max_memory_allocated() - before
    middle = {name: median(own[3:]) for name, own in seconds.items()}
    for name in sides:
        shown = f"{1000 * middle[name]:.1f} ms", f"+{peaks[name] / 2**20:,.0f} MB"
        row(feature, size, name, *shown, f"{middle[name] / middle['ours']:.2f}")


def measure(work, peer, rounds):
    def beam(precision):
        decoding = work.decoding.changed(beam_size=5, precision=precision)
        return lambda number: decode(work.policy, work.examples_of(number), decoding)

    cases = {
        "cross-entropy step": lambda precision: work.step("cross-entropy", precision),
        "self-critical step": lambda precision: work.step("self-critical", precision),
        "beam 5": beam,
    }
    for size in (10, 64):
        work.cut(size)
        for name, make in cases.items():
            for precision in ("bf16", "fp32"):
                sides = {"ours": make(precision), **peer.get(name, {}).get(precision, {})}
                compare(f"{name}, {precision}", f"{size} × {SAMPLES}", sides, rounds)
    others = {name: work.step(name, **keys) for name, keys in OTHER_OBJECTIVES.items()}
    sides = {"ours": work.step("cross-entropy"), **others}
    compare("cross-entropy step, bf16", f"{size} × {SAMPLES}", sides, rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()

    run = train(options.folder, options.device, options.steps)
    work = Workload(run, 64, MAX_LENGTH, options.device)
    work.folder, work.steps = options.folder, options.steps  # For the peer to train on.
    drawn = sample(
        work.policy, work.policy.collate(work.examples_of(0)), MAX_LENGTH, samples=SAMPLES, seed=[0]
    )
    print(f"{torch.cuda.get_device_name(work.device)}, torch {torch.__version__}")
    print(f"Our samples average {drawn.sequences.lengths.float().mean() - 1:.1f} words.")
    peer = peer_cases(options.peer, work)
    row("Feature", "Images × captions", "Side", "Time", "GPU memory", "Its time / ours")
    measure(work, peer, options.rounds)


if __name__ == "__main__":
    main()
