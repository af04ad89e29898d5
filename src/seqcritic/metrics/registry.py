"""The metrics by name. Each entry scores, rewards, chooses checkpoints and reranks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics.spec import MetricContext, MetricOptions, MetricSpec, Parameter
from seqcritic.plugins import is_plugin

if TYPE_CHECKING:
    from seqcritic.metrics.base import Metric, References

_SUMMARY_ROUGE = ("summary-rouge-1", "summary-rouge-2", "summary-rouge-l")
_SEVERAL = Parameter("several", choices=("best", "mean"))
_MODEL, _LABEL = Parameter("model", is_required=True), Parameter("label")
_CHAIR = MetricSpec(
    "seqcritic.metrics.chair:Chair",
    parameters=(Parameter("objects", is_required=True), Parameter("instances", repeats=True)),
    higher_is_better=False,
    is_ratio=True,
)
_EDITS = MetricSpec("seqcritic.metrics.error_rates:ErrorRate", higher_is_better=False)
_IMAGE_TEXT = MetricSpec(
    "seqcritic.rewards.image_text:ImageText",
    parameters=(Parameter("image_text_model"),),
    options=("image_text_model",),
    needs_references=False,
    needs_input="photos",
    is_ratio=True,
)
_CLIPSCORE = MetricSpec(
    "seqcritic.rewards.clipscore:ClipScore",
    parameters=(Parameter("model"),),
    needs_references=False,
    needs_input="photos",
    is_ratio=True,
)
_CLASSIFIER = MetricSpec(
    "seqcritic.rewards.classifier:Classifier",
    parameters=(_MODEL, _LABEL),
    needs_references=False,
    is_ratio=True,
)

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
    **{
        name: MetricSpec("seqcritic.metrics.rouge:SummaryRouge", {"order": order}, (_SEVERAL,))
        for name, order in zip(_SUMMARY_ROUGE, (1, 2, None), strict=True)
    },
    "summary-rouge-lsum": MetricSpec(
        "seqcritic.metrics.rouge_lsum:RougeLsum",
        parameters=(_SEVERAL, Parameter("units", choices=("sentences", "lines"))),
    ),
    "meteor": MetricSpec("seqcritic.metrics.meteor:Meteor"),
    "wer": _EDITS,
    "cer": replace(_EDITS, arguments={"by_character": True}),
    "ter": replace(_EDITS, path="seqcritic.metrics.ter:Ter"),
    "uas": MetricSpec("seqcritic.metrics.attachment:Attachment", outputs="trees"),
    "las": MetricSpec(
        "seqcritic.metrics.attachment:Attachment", {"labelled": True}, outputs="trees"
    ),
    "chair-s": _CHAIR,
    "chair-i": replace(_CHAIR, arguments={"by_mention": True}),
    "image-text": _IMAGE_TEXT,
    **{
        f"self-retrieval-{k}": replace(
            _IMAGE_TEXT, path="seqcritic.rewards.image_text:SelfRetrieval", arguments={"top": k}
        )
        for k in (1, 5, 10)
    },
    "clipscore": _CLIPSCORE,
    "refclipscore": replace(
        _CLIPSCORE, path="seqcritic.rewards.clipscore:RefClipScore", needs_references=True
    ),
    "bertscore": MetricSpec(
        "seqcritic.rewards.bertscore:BertScore",
        parameters=(Parameter("model"), Parameter("layer")),
        is_ratio=True,
    ),
    "classifier": _CLASSIFIER,
    "reward-model": replace(
        _CLASSIFIER, path="seqcritic.rewards.classifier:RewardModel", needs_input="text"
    ),
    "nli": replace(_CLASSIFIER, path="seqcritic.rewards.classifier:Nli", needs_input="text"),
    "reference-nli": replace(
        _CLASSIFIER, path="seqcritic.rewards.classifier:ReferenceNli", needs_references=True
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
    "summary-rouge": list(_SUMMARY_ROUGE),
    "rouge-1": ["summary-rouge-1"],
    "rouge-2": ["summary-rouge-2"],
    "rougelsum": ["summary-rouge-lsum"],
    "rouge-lsum": ["summary-rouge-lsum"],
    "chair": ["chair-s", "chair-i"],
    "self-retrieval": ["self-retrieval-1", "self-retrieval-5", "self-retrieval-10"],
}


def spec_of(name: str) -> MetricSpec:
    if is_plugin(name):
        return CUSTOM
    name, *values = name.split("@")
    if name not in METRICS:
        raise InputError(
            f"Unknown metric {name!r}. Use module:function or one of {', '.join(METRICS)}."
        )
    return METRICS[name].given(name, values)


def metric_names(names: str | Iterable[str]) -> list[str]:
    """Checked names, from a list or from `cider-d,bleu`."""
    typed = names.split(",") if isinstance(names, str) else names
    found = list(dict.fromkeys(name for each in typed for name in _spelled_out(each.strip())))
    for name in found or [""]:
        spec_of(name)
    return found


def _spelled_out(typed: str) -> list[str]:
    if is_plugin(typed):
        return [typed]
    name, at, arguments = typed.partition("@")
    name = name.lower().replace("_", "-")
    return [each + at + arguments for each in _ALIASES.get(name, [name])]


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
            if overruled := [name for name in names if option in spec_of(name).arguments]:
                raise InputError(f"{overruled[0]} names its own {option}. Leave one of them out.")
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
        spec = spec_of(name)
        spec.metric_class.load_model(options, **spec.arguments)


def build(
    name: str, references: References, examples: Sequence[Example], options: MetricOptions
) -> Metric:
    spec = spec_of(name)
    if spec.needs_references and not (references.starts[1:] > references.starts[:-1]).all():
        raise InputError(f"{name} needs a reference for every output. Give them with --refs.")
    return spec.metric_class.build(
        MetricContext(name, references, examples, options, spec.arguments)
    )


def for_statistics(name: str) -> Metric:
    """One whose `score` and `item_scores` read stored statistics. It loads no model or data."""
    from seqcritic.metrics.base import Metric, References

    if spec_of(name).is_ratio:
        return Metric()
    return build(name, References([]), [], MetricOptions())
