"""pycocoevalcap's classes, calling convention and scale, so that a script changes only its imports.

from seqcritic.coco import Bleu, Cider, COCOEvalCap, Meteor, PTBTokenizer, Rouge
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from seqcritic.errors import InputError, some
from seqcritic.metrics import bleu, cider, meteor, rouge
from seqcritic.metrics.base import Metric, References, Split, Texts
from seqcritic.metrics.characters import unspaced_part
from seqcritic.metrics.sentences import Floats
from seqcritic.metrics.spec import MetricOptions
from seqcritic.metrics.tokenizer import is_unspaced, tokenize
from seqcritic.progress import say

Captions = Mapping[Any, Sequence[str]]

LACKING = "seqcritic lacks coco-caption's SPICE, which is a Java program."


class PTBTokenizer:
    def tokenize(self, captions_for_image: Mapping[Any, Sequence[Any]]) -> dict[Any, list[str]]:
        return {
            key: [" ".join(tokenize(row["caption"])) for row in rows]
            for key, rows in captions_for_image.items()
        }


class Bleu:
    def __init__(self, n: int = 4) -> None:
        if n not in (1, 2, 3, 4):
            raise InputError(f"BLEU is computed up to order 4, not {n}.")
        self._n = n

    def compute_score(
        self, gts: Captions, res: Captions, verbose: int = 1
    ) -> tuple[list[float], list[list[float]]]:
        found = _compute(gts, res, lambda r: [bleu.Bleu(r, n + 1) for n in range(self._n)])
        if verbose:
            say(", ".join(f"BLEU-{n} {corpus:.3f}" for n, (corpus, _) in enumerate(found, 1)))
        return [corpus for corpus, _ in found], [items.tolist() for _, items in found]

    def method(self) -> str:
        return "Bleu"


class Cider:
    """CIDEr-D, which coco-caption calls CIDEr."""

    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, Floats]:
        if len(gts) == 1:
            say("The CIDEr-D of a single image is 0 whatever its caption. Score more images.")
        return _compute(gts, res, lambda references: [cider.CiderD(references)])[0]

    def method(self) -> str:
        return "CIDEr"


class Rouge:
    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, Floats]:
        return _compute(gts, res, lambda references: [rouge.RougeL(references)])[0]

    def method(self) -> str:
        return "Rouge"


class Meteor:
    def __init__(self) -> None:
        meteor.Meteor.load_model(MetricOptions())

    def compute_score(self, gts: Captions, res: Captions) -> tuple[float, list[float]]:
        corpus, items = _compute(gts, res, lambda r: [meteor.Meteor(r, tokenized=True)])[0]
        return corpus, items.tolist()

    def method(self) -> str:
        return "METEOR"


def Spice() -> NoReturn:
    raise NotImplementedError(LACKING)


class COCOEvalCap:
    """Takes two pycocotools `COCO` objects: the references, and `loadRes` of the outputs."""

    def __init__(self, coco: Any, cocoRes: Any) -> None:
        self.coco, self.cocoRes = coco, cocoRes
        self.params = {"image_id": coco.getImgIds()}
        self.eval: dict[str, float] = {}
        self.imgToEval: dict[Any, dict[str, Any]] = {}
        self.evalImgs: list[dict[str, Any]] = []

    def evaluate(self) -> None:
        ids = self.params["image_id"]
        gts, res = (
            PTBTokenizer().tokenize({key: source.imgToAnns.get(key, []) for key in ids})
            for source in (self.coco, self.cocoRes)
        )
        metrics: dict[str, Callable[[References], Metric]] = {
            **{f"Bleu_{n}": partial(bleu.Bleu, order=n) for n in (1, 2, 3, 4)},
            "METEOR": partial(meteor.Meteor, tokenized=True),
            "ROUGE_L": rouge.RougeL,
            "CIDEr": cider.CiderD,
        }
        try:
            meteor.Meteor.load_model(MetricOptions())
        except InputError as error:
            del metrics["METEOR"]
            say(f"METEOR is left out. {error}")
        found = _compute(gts, res, lambda r: [build(r) for build in metrics.values()])
        self.imgToEval = {key: {"image_id": key} for key in gts}
        for name, (corpus, items) in zip(metrics, found, strict=True):
            self.eval[name] = corpus
            for row, value in zip(self.imgToEval.values(), items.tolist(), strict=True):
                row[name] = value
            print(f"{name}: {corpus:.3f}")
        self.evalImgs = list(self.imgToEval.values())
        say(LACKING)


def _compute(
    gts: Captions, res: Captions, metrics: Callable[[References], list[Metric]]
) -> list[tuple[float, Floats]]:
    def fits(key: Any) -> bool:
        lists = gts.get(key, ()), res.get(key, ())
        return len(lists[0]) > 0 and len(lists[1]) == 1 and not isinstance(lists[0], str)

    if bad := [key for key in {**gts, **res} if not fits(key)]:
        raise InputError(
            f"Each id needs a list of references and a list of one output, unlike {some(bad)}."
        )
    split = _split_for(gts)
    outputs = Texts([res[key][0] for key in gts], default=split)
    items, found = np.arange(len(gts), dtype=np.int64), []
    for metric in metrics(References(gts.values(), default=split)):
        statistics = metric.statistics(outputs, items)
        found.append((float(metric.score(statistics.sum(0))), metric.item_scores(statistics)))
    return found


def _split_for(gts: Captions) -> Split:
    """Text comes tokenized, unless it is in an unspaced script and nobody has segmented it."""
    every = [text for texts in gts.values() for text in texts]
    if 2 * len(texts := list(filter(unspaced_part, every))) <= len(every):
        return str.split
    chunks = [chunk for text in texts for chunk in text.split() if any(map(is_unspaced, chunk))]
    return tokenize if sum(map(len, chunks)) > 4 * len(chunks) else str.split
