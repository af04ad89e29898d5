"""The metrics by name. Each entry scores, rewards, chooses checkpoints and reranks."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.spec import MetricContext, MetricOptions, MetricSpec

if TYPE_CHECKING:
    from seqcritic.metrics.base import Metric, References

METRICS = {
    "cider-d": MetricSpec(
        "seqcritic.metrics.cider:CiderD", options=("frequencies",), is_ratio=True
    ),
    **{
        f"bleu-{n}": MetricSpec("seqcritic.metrics.bleu:Bleu", {"order": n}, fewest_words=n)
        for n in (1, 2, 3, 4)
    },
    "rouge-l": MetricSpec("seqcritic.metrics.rouge:RougeL"),
    "sacrebleu": MetricSpec(
        "seqcritic.metrics.translation:SacreBleu", options=("tokenize",), fewest_words=4
    ),
    "chrf": MetricSpec("seqcritic.metrics.translation:ChrF"),
    "sentence-bleu": MetricSpec("seqcritic.metrics.bleu:SentenceBleu"),
    "summary-rouge-1": MetricSpec("seqcritic.metrics.rouge:SummaryRouge", {"order": 1}),
    "summary-rouge-2": MetricSpec("seqcritic.metrics.rouge:SummaryRouge", {"order": 2}),
    "summary-rouge-l": MetricSpec("seqcritic.metrics.rouge:SummaryRouge"),
    "meteor": MetricSpec("seqcritic.metrics.meteor:Meteor"),
    "uas": MetricSpec("seqcritic.metrics.attachment:Attachment", outputs="trees"),
    "las": MetricSpec(
        "seqcritic.metrics.attachment:Attachment", {"labelled": True}, outputs="trees"
    ),
    "image-text": MetricSpec(
        "seqcritic.rewards.image_text:ImageText",
        options=("image_text_model",),
        needs_references=False,
        needs_input="photos",
        is_ratio=True,
    ),
    "quality": MetricSpec(
        "seqcritic.rewards.estimator:Quality",
        needs_references=False,
        needs_input="any",
        is_ratio=True,
    ),
}
CUSTOM = MetricSpec(
    "seqcritic.rewards.custom:CustomMetric",
    needs_references=False,
    outputs="any",
    is_ratio=True,
    is_custom=True,
)
# What is reported unless others are named.
CAPTION_METRICS = ("cider-d", "bleu-1", "bleu-2", "bleu-3", "bleu-4", "rouge-l")
TREE_METRICS = ("uas", "las")

_ALIASES = {
    "cider": ["cider-d"],
    "bleu": ["bleu-1", "bleu-2", "bleu-3", "bleu-4"],
    "summary-rouge": ["summary-rouge-1", "summary-rouge-2", "summary-rouge-l"],
    "rouge-1": ["summary-rouge-1"],
    "rouge-2": ["summary-rouge-2"],
}


def spec_of(name: str) -> MetricSpec:
    if ":" in name:
        return CUSTOM
    if name not in METRICS:
        raise InputError(
            f"Unknown metric {name!r}. Use module:function or one of {', '.join(METRICS)}."
        )
    return METRICS[name]


def metric_names(names: str | Iterable[str]) -> list[str]:
    """Checked names, from a list or from `cider-d,bleu`."""
    typed = names.split(",") if isinstance(names, str) else names
    cleaned = (n.strip() if ":" in n else n.strip().lower().replace("_", "-") for n in typed)
    found = list(dict.fromkeys(each for name in cleaned for each in _ALIASES.get(name, [name])))
    for name in found or [""]:
        spec_of(name)
    return found


def one_metric(typed: str) -> str:
    name, *others = metric_names([typed])
    if others:
        raise InputError(f"{typed} stands for several metrics. Name one, such as {others[-1]}.")
    return name


def needs_references(names: Iterable[str]) -> bool:
    return any(spec_of(name).needs_references for name in names)


def reads_option(names: Iterable[str], option: str) -> bool:
    return any(option in spec_of(name).options for name in names)


def check_options(names: Sequence[str], **given: object) -> None:
    """Refuse an option that none of these metrics would read."""
    for option, value in given.items():
        if value and not reads_option(names, option):
            readers = " or ".join(name for name in METRICS if option in METRICS[name].options)
            raise InputError(
                f"Only {readers} reads {option}. Add it to the metrics, or leave that out."
            )


def check_metrics(names: Iterable[str], inputs: str | None, outputs: str, goal: str) -> None:
    """Refuse one that is for another kind of `inputs` or `outputs`. `goal` is one that suits."""
    for name in names:
        spec = spec_of(name)
        if spec.outputs not in (outputs, "any"):
            kind = "CoNLL-U trees" if spec.outputs == "trees" else "text, and these are trees"
            raise InputError(f"{name} scores {kind}. Use {goal}.")
        if inputs and spec.needs_input not in (None, "any", inputs):
            raise InputError(
                f"{name} needs {spec.needs_input}, and this model reads {inputs}. Use {goal}."
            )


def load_models(names: Iterable[str], options: MetricOptions) -> None:
    """Before any long work, so that one that is missing shows at once."""
    for name in names:
        spec_of(name).metric_class.load_model(options)


def build(
    name: str, references: "References", examples: Sequence[Example], options: MetricOptions
) -> "Metric":
    spec = spec_of(name)
    if spec.needs_references and not (references.starts[1:] > references.starts[:-1]).all():
        raise InputError(f"{name} needs a reference for every output. Give them with --refs.")
    return spec.metric_class.build(MetricContext(name, references, examples, options))


def for_statistics(name: str) -> "Metric":
    """One whose `score` and `item_scores` read stored statistics. It loads no model or data."""
    from seqcritic.metrics.base import Metric, References

    if spec_of(name).is_ratio:
        return Metric()
    return build(name, References([]), [], MetricOptions())
