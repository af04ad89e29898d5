"""A closed loop with simulated raters: rating_loop.py RUN FLICKR8K --out DIR --tastes NAME...

Four samples for each of 1,000 training photos get three votes each, of which one in ten is flipped.
Each method then trains on them, and captions photos that nobody rated. It is resumable.
The taste `crowd` trains on Flickr8k's real crowd ratings instead, and is scored on validation data.
"""

import argparse
import json
import random
from pathlib import Path

import numpy as np

import seqcritic
from benchmarks.timing import row
from seqcritic.metrics.scoring import Scorer
from seqcritic.metrics.significance import paired_bootstraps
from seqcritic.rating.summary import estimate
from seqcritic.runs.folder import RunFolder, headline_split

COLOURS = {"black", "white", "brown", "red", "blue", "green", "yellow", "pink", "orange", "tan"}
DISLIKES = {
    "colours": lambda words: bool(COLOURS & set(words)),
    "short": lambda words: len(words) < 9,
    "is-doing": lambda words: bool({"is", "are"} & set(words)),
    "gender": lambda words: bool(
        {"man", "woman", "men", "women", "boy", "girl", "boys", "girls"} & set(words)
    ),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("data", type=Path)
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--tastes", nargs="+", choices=[*DISLIKES, "crowd"], required=True)
parser.add_argument("--methods", nargs="+", default=["ratings"], help='"RECIPE key=value ..."')
parser.add_argument("--split", default="validation", choices=["validation", "test"])
options = parser.parse_args()

start = seqcritic.load(options.run, "cross-entropy")
splits = start.dataset().splits
options.out.mkdir(parents=True, exist_ok=True)


def simulated(taste):
    if not (samples := options.out / "samples.json").exists():
        photos = [example.source for example in splits["train"][::6]]
        start.outputs(photos, out=samples, sample=True, temperature=0.7, n_best=4, seed=0)
    chance, file, rows = random.Random(0), options.out / f"{taste}.jsonl", []
    for one in json.loads(samples.read_text()):
        liked = not DISLIKES[taste](one["caption"].split())
        votes = [liked != (chance.random() < 0.1) for _ in range(3)]
        rows.append({"image": one["image_id"], "caption": one["caption"], "rating": votes})
    file.write_text("".join(json.dumps(one) + "\n" for one in rows))
    return file


def trained(taste, method):
    recipe, *keys = method.split()
    stage = "ratings-off-policy" if recipe == "ratings" else recipe
    out = RunFolder(options.out / f"{taste}-{method.replace(' ', ',')}-{options.split}")
    if not out.results():
        real = options.data / "CrowdFlowerAnnotations.txt"
        seqcritic.train(
            options.data,
            out.path,
            recipe=recipe,
            start_from=f"{options.run}:cross-entropy",
            ratings=real if taste == "crowd" else simulated(taste),
            overrides=[
                f"score_test={str(options.split == 'test').lower()}",
                *(f"{stage}.{k}" for k in keys),
            ],
        )
    return out, stage


def shown(values):
    found = estimate(np.array(values, float))
    return "{:.1f} ({:.1f} to {:.1f})".format(found["score"], *found["interval"])


row(
    "Taste",
    "Method",
    "Disliked, %",
    "CIDEr-D (change)",
    "Held-out rating",
    "Estimator",
    "Dangling, %",
    "Words",
)
for taste in options.tastes:
    runs = {method: trained(taste, method) for method in options.methods}
    first, first_stage = runs[options.methods[0]]
    split, left = headline_split(first.results()[first_stage]), first.manifest().data.left_out
    examples = [example for example in splits[split] if example.id not in left]
    ids, scorer = [e.id for e in examples], Scorer(examples, "cider-d")
    judges = [seqcritic.load(run.path) for run, _ in runs.values() if run.estimator_file.exists()]
    judge, judged = judges[0].estimator() if judges else None, examples[:250]
    if judge:
        judges[0].prepare(judged)
        judge.features.prepare(judged)
    before = start.run.outputs("cross-entropy", split)
    for method, (run, stage) in {"start": (start.run, "cross-entropy"), **runs}.items():
        outputs, result = run.outputs(stage, split), run.results()[stage]
        texts, measures = [outputs[key] for key in ids], result["splits"][split]["text"]["outputs"]
        (found,) = paired_bootstraps(scorer, [[before[key] for key in ids], texts], ids)
        cider = found.scores["cider-d"]
        rated = (
            first.results()[first_stage]["start"]
            if method == "start"
            else result["splits"]["validation"]
        )
        row(
            taste,
            method,
            shown([DISLIKES[taste](text.split()) for text in texts]) if taste in DISLIKES else "",
            "{:.1f} ({:+.1f} to {:+.1f})".format(cider.b, *cider.interval),
            f"{rated['scores']['rating']:.1f}",
            shown(judge.predict(judged, texts[: len(judged)])) if judge else "",
            f"{measures['dangling']:.1f}",
            f"{measures['length']:.1f}",
        )
