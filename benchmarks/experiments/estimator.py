"""The quality estimator on Flickr8k's expert ratings: estimator.py RUN FLICKR8K

Five-fold cross-validation by image. Rows that rate one of an image's own references are left out.
Kendall's tau-c is given against each judge's score (three to a row), and against their mean.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import seqcritic
from benchmarks.timing import row
from seqcritic.data.ratings import rated_pairs
from seqcritic.metrics.correlation import correlations
from seqcritic.metrics.spec import IMAGE_TEXT_MODEL
from seqcritic.rewards.embedder import Embedder
from seqcritic.rewards.estimator import Estimator, PairFeatures

model, folder = seqcritic.load(sys.argv[1], "cross-entropy"), Path(sys.argv[2])
photos = {example.id: example for example in model.dataset().splits["test"]}
captions = dict(
    line.split("\t") for line in (folder / "Flickr8k.token.txt").read_text().splitlines()
)
rows = {}
for line in (folder / "ExpertAnnotations.txt").read_text().splitlines():
    image, caption, *judges = line.split("\t")
    if not caption.startswith(image):
        rows.setdefault(image, []).append((captions[caption], [int(score) for score in judges]))
rated = [
    replace(
        photos[image],
        references=tuple(text for text, _ in own),
        columns={"ratings": [(sum(judges) - 3) / 9 for _, judges in own]},
    )
    for image, own in rows.items()
]
judges = np.array([scores for own in rows.values() for _, scores in own])
examples, texts, means = rated_pairs(rated)
model.prepare(rated)
embedder = Embedder(IMAGE_TEXT_MODEL, model.hardware)


def cross_validated(features):
    fold_of = dict(zip(rated, np.random.default_rng(0).permutation(len(rated)) % 5, strict=True))
    folds, found = np.array([fold_of[example] for example in examples]), np.zeros(len(texts))
    features.prepare(rated)
    for fold in range(5):
        estimator = Estimator.fit(features, [e for e in rated if fold_of[e] != fold])
        found[folds == fold] = estimator.predict(
            *rated_pairs([e for e in rated if fold_of[e] == fold])[:2]
        )
    return found


def show(name, scores):
    each, mean = correlations(scores.repeat(3), judges.ravel()), correlations(scores, means)
    row(
        name, *(f"{v:.3f}" for v in (each["kendall_tau_c"], mean["kendall_tau_c"], mean["pearson"]))
    )


print(f"{len(texts):,} rows of {len(rated):,} images")
row("Scorer", "Tau-c, each judge", "Tau-c, their mean", "Pearson")
show("estimator", cross_validated(PairFeatures(model.policy, embedder)))
show("image-text, untrained", (embedder.photos[examples][:, 0] * embedder.texts(texts)).sum(1))
references = [photos[example.id].references for example in examples]
show("CIDEr-D", seqcritic.score(texts, references, "cider-d").per_item["cider-d"])
show("estimator without image-text", cross_validated(PairFeatures(model.policy)))
