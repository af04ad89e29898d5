"""A sequence-classification model's verdict: on an output alone, or on it and what it answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqcritic.errors import InputError, some
from seqcritic.formats.example import Example, Turn
from seqcritic.metrics.base import Metric, Texts
from seqcritic.metrics.pairs import Pairs
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricContext, MetricOptions
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel
from seqcritic.progress import track
from seqcritic.rewards.image_text import is_written
from seqcritic.rewards.text_model import Encoded, TextModel, cut_notes


class Classifier(Metric):
    """A label's probability, for the output alone. Of a model with one output, that number."""

    usual_label: str | None = None

    def __init__(self, model: TextModel, context: MetricContext) -> None:
        self.model, self.context = model, context
        self.label = self._label_of(model, context.arguments)
        self.settings = f"classifier:{model.settings}"

    @classmethod
    def load_model(cls, options: MetricOptions, **arguments: Any) -> TextModel:
        if (key := f"classifier:{arguments['model']}") not in options.models:
            hub = HubModel(arguments["model"], text=True)
            if not any("SequenceClassification" in k for k in hub.config.architectures or ()):
                raise hub.unfit("it is no sequence-classification model.")
            hardware = options.hardware or Hardware.choose()
            options.models[key] = TextModel(hub, "AutoModelForSequenceClassification", hardware)
        cls._label_of(options.models[key], arguments)
        return options.models[key]

    @classmethod
    def build(cls, context: MetricContext) -> Metric:
        return cls(cls.load_model(context.options, **context.arguments), context)

    @classmethod
    def _label_of(cls, model: TextModel, arguments: Any) -> int | None:
        labels, asked = model.model.config.id2label, arguments.get("label", cls.usual_label)
        if len(labels) == 1 and "label" not in arguments:
            return None
        for number, label in labels.items():
            if asked and label.lower() == asked.lower():
                return number
        raise InputError(
            f"Say which label of {arguments['model']} to score, after another @: "
            f"{some(list(labels.values()), 30)}."
        )

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        return self.averaged(self._judged([(text,) for text in outputs.texts]))

    def _encoded(self, rows: Sequence[tuple[Any, ...]]) -> list[Encoded]:
        return self.model.encode(*zip(*rows, strict=True))

    def _judged(self, rows: Sequence[tuple[Any, ...]]) -> Floats:
        """Each row ends with an output."""
        distinct = list(dict.fromkeys(rows))
        encoded, scores = self._encoded(distinct), np.zeros(len(distinct))
        readable = [n for n, text in enumerate(encoded) if text["input_ids"]]
        with track(self.context.name, len(readable)) as advance:
            for places, output in self.model.outputs([encoded[n] for n in readable]):
                scores[[readable[n] for n in places]] = self._score_of(output.logits.float())
                advance(len(places))
        cut = sum(map(self.model.is_full, encoded))
        self.notes = cut_notes(self.context.name, cut, self.model.limit)
        if self.label is not None:  # Nothing at all follows from any premise, and offends nobody.
            scores[~is_written([row[-1] for row in distinct])] = 0
        score_of = dict(zip(distinct, scores, strict=True))
        return np.array([score_of[row] for row in rows])

    def _score_of(self, logits: Any) -> list[float]:
        if self.label is None:
            return logits[:, 0].tolist()
        problem = self.model.model.config.problem_type
        if problem == "regression":
            return logits[:, self.label].tolist()
        apart = problem == "multi_label_classification" or logits.size(1) == 1
        return (logits.sigmoid() if apart else logits.softmax(-1))[:, self.label].tolist()


class Nli(Classifier):
    """The source is the premise, and the output the hypothesis."""

    usual_label = "entailment"

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        sources = [self.context.examples[item].text for item in items]
        return self.averaged(self._judged(list(zip(sources, outputs.texts, strict=True))))


class ReferenceNli(Nli):
    """Each reference is a premise, and the highest score counts."""

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        references = self.context.references
        pairs = Pairs(references, items)
        rows = zip(pairs.refs.tolist(), pairs.outputs.tolist(), strict=True)
        texts = [(references.texts.texts[ref], outputs.texts[row]) for ref, row in rows]
        return self.averaged(pairs.highest(self._judged(texts)))


class RewardModel(Classifier):
    """It reads the source and the output: as a chat if it has a template, or else as a pair."""

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        examples = [self.context.examples[item] for item in items]
        return self.averaged(self._judged(list(zip(examples, outputs.texts, strict=True))))

    def _encoded(self, rows: Sequence[tuple[Any, ...]]) -> list[Encoded]:
        if not (tokenizer := self.model.tokenizer).chat_template:
            return super()._encoded([(example.text, text) for example, text in rows])
        chats = [_chat(example, text) for example, text in rows]
        texts = tokenizer.apply_chat_template(chats, tokenize=False)
        tokenizer.truncation_side = "left"  # The output is at the end.
        return self.model.encode(texts, add_special_tokens=False)


def _chat(example: Example, output: str) -> list[dict[str, str]]:
    turns = *(example.turns or [Turn("user", example.text)]), Turn("assistant", output)
    return [turn._asdict() for turn in turns]
