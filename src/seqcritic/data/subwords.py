"""A subword vocabulary for both sides of a text pair. Decoding gives the text back as written."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from seqcritic.data.vocabulary import SPECIALS, Vocabulary
from seqcritic.io.writing import write_text
from seqcritic.runs.folder import RunFolder

SPACE = "▁"
SAMPLE = 200_000  # Texts.


class Subwords(Vocabulary):
    """Byte-pair encoding. Only a character that training never saw is unknown."""

    def __init__(self, model: Tokenizer) -> None:
        self.model = model
        ids = model.get_vocab()
        super().__init__(sorted(ids, key=ids.__getitem__)[len(SPECIALS) :])
        # No merge crosses a space, so words can be remembered singly.
        self._word = lru_cache(maxsize=1 << 18)(lambda word: model.encode(word).ids)

    @classmethod
    def learn(cls, texts: Iterable[str], size: int) -> Subwords:
        model = Tokenizer(models.BPE(unk_token=SPECIALS[cls.unk]))
        model.normalizer = normalizers.NFC()
        model.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.WhitespaceSplit(),
                pre_tokenizers.Metaspace(SPACE),
                pre_tokenizers.Split(Regex(rf"{SPACE}?\p{{P}}"), "isolated"),
            ]
        )
        # Merges come from an even sample of a large corpus, and characters from all of it.
        every, letters = list(texts), set[str]()
        sample = every[:: len(every) // SAMPLE + 1 | 1]  # Odd, to take from both sides of a pair.
        if len(sample) < len(every):
            for start in range(0, len(every), 10_000):
                letters.update(
                    unicodedata.normalize("NFC", " ".join(every[start : start + 10_000]))
                )
        trainer = trainers.BpeTrainer(
            vocab_size=size,
            min_frequency=2,
            special_tokens=list(SPECIALS),
            initial_alphabet=sorted(letter for letter in letters if not letter.isspace()),
            show_progress=False,
        )
        model.train_from_iterator((" ".join(text.split()) for text in sample), trainer)
        return cls(model)

    @classmethod
    def load(cls, run: RunFolder) -> Subwords:
        with run.whole(run.subwords_file):
            return cls(Tokenizer.from_str(run.subwords_file.read_text(encoding="utf-8")))

    def save(self, run: RunFolder) -> None:
        write_text(run.subwords_file, self.model.to_str())

    def lacks(self, texts: Iterable[str]) -> Counter[str]:
        letters = Counter(chain.from_iterable(unicodedata.normalize("NFC", t) for t in texts))
        return Counter(
            {c: n for c, n in letters.items() if c not in self._id_of and not c.isspace()}
        )

    def grown(self, tokens: Sequence[str]) -> Subwords:
        stored = json.loads(self.model.to_str())
        stored["model"]["vocab"] |= {token: len(self) + n for n, token in enumerate(tokens)}
        return Subwords(Tokenizer.from_str(json.dumps(stored)))

    def encode(self, text: str) -> list[int]:
        return [*chain.from_iterable(map(self._word, text.split())), self.eos]

    def decode(self, ids: Iterable[int], source: Path | str = "") -> str:
        return " ".join("".join(self.pieces(ids)).replace(SPACE, " ").split())
