"""A subword vocabulary for both sides of a text pair. Decoding gives the text back as written."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from seqcritic.data.vocabulary import SPECIALS, Vocabulary

SPACE = "▁"


class Subwords(Vocabulary):
    """Byte-pair encoding. Only a character that training never saw is unknown."""

    def __init__(self, model: Tokenizer) -> None:
        self.model = model
        ids = model.get_vocab()
        super().__init__(sorted(ids, key=ids.__getitem__)[len(SPECIALS) :])
        # No merge crosses a space, so words can be remembered singly.
        self._word = lru_cache(maxsize=1 << 18)(lambda word: model.encode(word).ids)

    @classmethod
    def learn(cls, texts: Iterable[str], size: int) -> "Subwords":
        model = Tokenizer(models.BPE(unk_token=SPECIALS[cls.unk]))
        model.normalizer = normalizers.NFC()
        model.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.WhitespaceSplit(),
                pre_tokenizers.Metaspace(SPACE),
                pre_tokenizers.Split(Regex(rf"{SPACE}?\p{{P}}"), "isolated"),
            ]
        )
        trainer = trainers.BpeTrainer(
            vocab_size=size, min_frequency=2, special_tokens=list(SPECIALS), show_progress=False
        )
        model.train_from_iterator((" ".join(text.split()) for text in texts), trainer)
        return cls(model)

    @classmethod
    def parse(cls, stored: str) -> "Subwords":
        return cls(Tokenizer.from_str(stored))

    def encode(self, text: str) -> list[int]:
        return [token for word in text.split() for token in self._word(word)] + [self.eos]

    def decode(self, ids: Iterable[int], source: Path | str = "") -> str:
        return " ".join("".join(self.pieces(ids)).replace(SPACE, " ").split())
