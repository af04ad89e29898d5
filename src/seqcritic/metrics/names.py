"""The metrics by name."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from seqcritic.errors import InputError
from seqcritic.formats.tasks import PARSING, Task
from seqcritic.metrics.attachment import Attachment
from seqcritic.metrics.base import Metric, References
from seqcritic.metrics.bleu import Bleu, SentenceBleu
from seqcritic.metrics.cider import CiderD
from seqcritic.metrics.meteor import Meteor
from seqcritic.metrics.rouge import RougeL, SummaryRouge
from seqcritic.metrics.translation import ChrF, SacreBleu

Factories = Mapping[str, Callable[[References], Metric]]

METRICS: Factories = {
    "cider-d": CiderD,
    **{f"bleu-{order}": partial(Bleu, order=order) for order in (1, 2, 3, 4)},
    "rouge-l": RougeL,
    "sacrebleu": SacreBleu,
    "chrf": ChrF,
    "sentence-bleu": SentenceBleu,
    "summary-rouge-1": partial(SummaryRouge, order=1),
    "summary-rouge-2": partial(SummaryRouge, order=2),
    "summary-rouge-l": SummaryRouge,
    "meteor": Meteor,
    "uas": partial(Attachment, labelled=False),
    "las": partial(Attachment, labelled=True),
}
# These read the input, not references. They need torch, so their factories are passed in.
IMAGE_TEXT, QUALITY = REFERENCE_FREE = "image-text", "quality"
IMAGE_TEXT_MODEL = "google/siglip-base-patch16-224"

TREE_METRICS = ("uas", "las")
_ALIASES = {
    "cider": ["cider-d"],
    "bleu": ["bleu-1", "bleu-2", "bleu-3", "bleu-4"],
    "summary-rouge": ["summary-rouge-1", "summary-rouge-2", "summary-rouge-l"],
    "rouge-1": ["summary-rouge-1"],
    "rouge-2": ["summary-rouge-2"],
}


def with_tokenizer(tokenize: str | None, names: Iterable[str | None] | None = None) -> Factories:
    """sacreBLEU with this tokenizer. Given the metrics' `names`, it must be among them."""
    if tokenize and names is not None and "sacrebleu" not in names:
        raise InputError(
            "Only sacrebleu reads --tokenize. Add it to the metrics, or leave that out."
        )
    return {"sacrebleu": partial(SacreBleu, tokenize=tokenize)}


def is_own(name: str) -> bool:
    """A user's function, as module:function."""
    return ":" in name


def needs_references(name: str) -> bool:
    return not (is_own(name) or name in REFERENCE_FREE)


def metric_names(names: str | Iterable[str]) -> list[str]:
    """Checked names, from a list or from `cider-d,bleu`."""
    typed = names.split(",") if isinstance(names, str) else names
    cleaned = (
        name.strip() if is_own(name) else name.strip().lower().replace("_", "-") for name in typed
    )
    found = list(dict.fromkeys(each for name in cleaned for each in _ALIASES.get(name, [name])))
    known = [*METRICS, *REFERENCE_FREE]
    for name in found or [""]:
        if name not in known and not is_own(name):
            raise InputError(
                f"Unknown metric {name!r}. Use module:function or one of {', '.join(known)}."
            )
    return found


def one_metric(typed: str) -> str:
    name, *others = metric_names([typed])
    if others:
        raise InputError(f"{typed} stands for several metrics. Name one, such as {others[-1]}.")
    return name


def check_trees(names: Iterable[str], task: Task) -> None:
    for name in names:
        if (name in TREE_METRICS) != (task is PARSING) and not is_own(name):
            kind = "CoNLL-U trees" if name in TREE_METRICS else "text, and these are trees"
            raise InputError(f"{name} scores {kind}. Use {task.goal}.")


def build(name: str, references: References, extra: Factories | None = None) -> Metric:
    """`extra` adds factories, or replaces ours."""
    factories = {**METRICS, **(extra or {})}
    if name == QUALITY and name not in factories:
        raise InputError(
            f"{name} is a finished run's own estimator. Use it with evaluate or generate."
        )
    if is_own(name) and name not in factories:
        raise InputError(f"{name} is given a run's examples. Use it with train or evaluate.")
    if name not in factories:
        raise InputError(f"{name} compares captions with photos. Give those with --images.")
    if needs_references(name) and not (references.starts[1:] > references.starts[:-1]).all():
        raise InputError(f"{name} needs a reference for every output. Give them with --refs.")
    return factories[name](references)
