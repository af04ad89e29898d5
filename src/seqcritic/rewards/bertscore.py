"""BERTScore's F1 (Zhang et al., 2020), with no idf weights and no rescaling."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch.nn import functional as F

from seqcritic.errors import InputError
from seqcritic.metrics.base import Metric, Texts
from seqcritic.metrics.pairs import Pairs, f_score
from seqcritic.metrics.sentences import Floats, Ints
from seqcritic.metrics.spec import MetricContext, MetricOptions
from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel
from seqcritic.progress import track
from seqcritic.rewards.text_model import TextModel, cut_notes

MODEL = "FacebookAI/roberta-large"
# The layers that the authors chose.
LAYERS = {
    "roberta-large": 17,
    "roberta-base": 10,
    "distilroberta-base": 5,
    "xlm-roberta-large": 17,
    "xlm-roberta-base": 9,
    "bert-large-uncased": 18,
    "bert-base-uncased": 9,
    "bert-base-multilingual-cased": 9,
    "bert-base-chinese": 8,
    "distilbert-base-uncased": 5,
    "distilbert-base-multilingual-cased": 5,
}
REMEMBERED_BYTES = 1 << 29  # References are asked for at every validation, and samples repeat.
CHARACTERS_AT_ONCE = 200_000


class Tokens(NamedTuple):
    vectors: NDArray[np.float32]  # [tokens, width], of unit length
    counted: NDArray[np.bool_]  # [tokens]. The marks at a text's ends can only be matched.
    is_cut: bool


class TokenEmbedder:
    def __init__(self, name: str, layer: str | None, hardware: Hardware) -> None:
        if layer is None and Path(name).name not in LAYERS:
            raise InputError(f"Say which layer of {name} to compare, as in bertscore@{name}@9.")
        hub, layer = HubModel(name, text=True), layer or str(LAYERS[Path(name).name])
        if hub.config.is_encoder_decoder or not hasattr(hub.config, "num_hidden_layers"):
            raise hub.unfit(f"bertscore needs a text encoder, such as {MODEL}.")
        if layer not in map(str, range(1, (most := hub.config.num_hidden_layers) + 1)):
            raise hub.unfit(f"it has no layer {layer}. Choose one from 1 to {most}.")
        hub.config.num_hidden_layers = int(layer)  # Those above it are never loaded.
        # Papers print three digits, and bf16 keeps two.
        self.model = TextModel(
            hub, "AutoModel", replace(hardware, precision="fp32"), config=hub.config
        )
        self.settings = f"bertscore:{self.model.settings},layer{layer},f1,no-idf"
        # So that a text's first word is split as any other is.
        self._prefix = " " if hub.config.model_type in ("roberta", "gpt2") else ""
        self._known: dict[str, Tokens] = {}

    def __call__(self, texts: Sequence[str]) -> dict[str, Tokens]:
        found = {text: self._known[text] for text in texts if text in self._known}
        new = [text for text in dict.fromkeys(texts) if text not in found]
        if sum(tokens.vectors.nbytes for tokens in self._known.values()) > REMEMBERED_BYTES:
            self._known.clear()
        model, tokenizer = self.model, self.model.tokenizer
        encoded = model.encode([self._prefix + text.strip() for text in new]) if new else []
        marks = [tokenizer.cls_token_id, tokenizer.sep_token_id]
        for places, output in model.outputs(encoded):
            vectors = F.normalize(output.last_hidden_state, dim=-1).cpu().numpy()
            for place, rows in zip(places, vectors, strict=True):
                counted = np.array([token not in marks for token in encoded[place]["input_ids"]])
                found[new[place]] = self._known[new[place]] = Tokens(
                    rows[: len(counted)].copy(), counted, model.is_full(encoded[place])
                )
        return found


class BertScore(Metric):
    def __init__(self, embedder: TokenEmbedder, context: MetricContext) -> None:
        self.embedder, self.references, self.name = embedder, context.references, context.name
        self.settings = embedder.settings

    @classmethod
    def load_model(cls, options: MetricOptions, **arguments: Any) -> TokenEmbedder:
        name, layer = arguments.get("model", MODEL), arguments.get("layer")
        if (key := f"bertscore:{name}@{layer}") not in options.models:
            options.models[key] = TokenEmbedder(name, layer, options.hardware or Hardware.choose())
        return options.models[key]

    @classmethod
    def build(cls, context: MetricContext) -> Metric:
        texts = context.references.texts.texts
        letters = [c for text in texts[:: len(texts) // 1000 + 1] for c in text if c.isalpha()]
        if "model" not in context.arguments and 2 * sum(map(str.isascii, letters)) < len(letters):
            raise InputError(
                "bertscore's usual model reads English, and these references are in another "
                "script. Use bertscore@google-bert/bert-base-multilingual-cased."
            )
        return cls(cls.load_model(context.options, **context.arguments), context)

    def statistics(self, outputs: Texts, items: Ints) -> Floats:
        pairs, references = Pairs(self.references, items), self.references.texts.texts
        rows = zip(pairs.outputs.tolist(), pairs.refs.tolist(), strict=True)
        texts = [(outputs.texts[row], references[ref]) for row, ref in rows]
        # In parts: a token's vector is a thousand times the size of its text.
        parts = np.cumsum([len(a) + len(b) for a, b in texts]) // CHARACTERS_AT_ONCE
        found, cut = np.zeros((len(texts), 2)), set[str]()
        with track(self.name, len(texts)) as advance:
            for part in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(parts)) + 1):
                written = [n for n in part.tolist() if all(map(str.strip, texts[n]))]
                tokens = self.embedder([text for n in written for text in texts[n]])
                for n in written:
                    found[n] = _precision_and_recall(*map(tokens.__getitem__, texts[n]))
                cut.update(text for text in tokens if tokens[text].is_cut)
                advance(len(part))
        self.notes = cut_notes(self.name, len(cut), self.embedder.model.limit)
        return self.averaged(pairs.highest(f_score(found[:, 0], found[:, 1])))


def _precision_and_recall(output: Tokens, reference: Tokens) -> tuple[float, float]:
    if not (output.counted.any() and reference.counted.any()):
        return 0.0, 0.0
    cosines = output.vectors @ reference.vectors.T
    return cosines.max(1)[output.counted].mean(), cosines.max(0)[reference.counted].mean()
