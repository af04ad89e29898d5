"""A pretrained model's own tokenizer: its prompts, its forced start and its ways to end."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.formats.photos import open_photo
from seqcritic.models.hub import HubModel, prepare_photos
from seqcritic.models.pretrained.settings import SOURCE, Family, PretrainedModel

_ANSWER = "Answer"  # Stands in for one, to see what a chat template puts around it.


class HubTokenizer:
    """Needs no weights. It fills in the settings that follow from the model."""

    def __init__(self, hub: HubModel, settings: PretrainedModel) -> None:
        self.hub, self.settings, self.family = hub, settings, Family.of(hub)
        self.tokenizer = self._template_owner = hub.tokenizer()
        self.processor: Any = None
        if self.family is Family.VISION_CHAT:
            self.processor = self._template_owner = hub.processor()
        elif self.family is Family.CAPTIONER:
            self.processor = hub.image_processor()
        photos = getattr(self.processor, "image_processor", self.processor)
        has_tiles = hasattr(photos, "do_image_splitting")
        try:
            settings.fit_to(self.family, bool(self._template_owner.chat_template), has_tiles)
        except ValueError as error:
            raise InputError(f"model.{error}.") from None
        if has_tiles:
            photos.do_image_splitting = settings.tiles

        config = hub.config.get_text_config(decoder=True)
        self.positions: int | None = min(
            filter(None, (getattr(config, k, None) for k in _POSITION_KEYS)), default=None
        )
        self.start, self.ends = self._start_and_ends(config)
        self.bos = self.start[0] if self.start else self.ends[0]  # A prompt takes its place.
        self._anchor, self._lead, self._opening = "", "", self._optional_opening()
        if self.family.is_causal:
            self._read_turn()
        # What decoding would drop unseen must not be written, or no reward could judge it.
        special = {i for i, token in self.tokenizer.added_tokens_decoder.items() if token.special}
        special |= {*self.tokenizer.all_special_ids, *range(len(self.tokenizer), config.vocab_size)}
        special -= {*self.ends, *self._opening}
        self.banned: Sequence[int] = tuple(sorted(i for i in special if i < config.vocab_size))

    @cached_property
    def words(self) -> list[str]:
        ids = self.tokenizer.get_vocab()
        return sorted(ids, key=ids.__getitem__)

    def encode(self, text: str) -> list[int]:
        # Some tokenizers mark the start of a text, and an answer is not at the start.
        anchor, ids = self._ids(self._anchor), self._ids(self._anchor + self._lead + text)
        ids = ids[len(anchor) :] if ids[: len(anchor)] == anchor else self._ids(self._lead + text)
        return [*self._opening, *(i for i in ids if i not in self.ends), self.ends[0]]

    def decode(self, ids: Iterable[int], source: Path | str = "") -> str:
        kept = [token for token in ids if token not in self.ends]
        return self.tokenizer.decode(kept, skip_special_tokens=True).strip()

    def encode_source(self, text: str) -> list[int]:
        if limit := self.settings.max_input:
            ids = self.tokenizer(text, add_special_tokens=False)["input_ids"]
            text = self.tokenizer.decode(ids[:limit]) if len(ids) > limit else text
        plain = not self.settings.chat  # A template writes its own special tokens.
        return self.tokenizer(self.prompt(text), add_special_tokens=plain)["input_ids"]

    def inputs(self, examples: Sequence[Example]) -> tuple[list[list[int]], dict[str, Any]]:
        """Each one's prompt as ids, if it has one, and any tensors that hold the photos."""
        if self.processor is None:
            return [self.encode_source(example.text) for example in examples], {}
        photos = [open_photo(example.photo) for example in examples]
        if self.family is Family.CAPTIONER:
            return [], dict(prepare_photos(self.processor, images=photos))
        texts, each = [self.prompt("")] * len(photos), [[photo] for photo in photos]
        options = {"padding": True, "add_special_tokens": False}
        found = dict(prepare_photos(self.processor, images=each, text=texts, **options))
        ids, real = found.pop("input_ids"), found.pop("attention_mask").bool()
        tensors = {key: value for key, value in found.items() if "token_type" not in key}
        return [row[own].tolist() for row, own in zip(ids, real, strict=True)], tensors

    def prompt(self, source: str, answer: str | None = None) -> str:
        text = (self.settings.prompt or "").replace(SOURCE, source)
        if not self.settings.chat:
            return text
        turns = {"system": self.settings.system, "user": text, "assistant": answer}
        messages = [self._message(role, said) for role, said in turns.items() if said is not None]
        return self._template_owner.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=answer is None
        )

    def has_room(self, source: int, output: int) -> bool:
        """For an input and an output of these many tokens."""
        fed = len(self.start) + output - 1
        needed = source + fed if self.family.is_causal else max(source, fed)
        return self.positions is None or needed <= self.positions

    def check_room(self, example: Example, source: int, output: int) -> None:
        if not self.has_room(source, output):
            raise InputError(
                f"{example.place or example.id}: an input of {source:,} tokens and an output of up "
                f"to {output:,} are past the model's limit of {self.positions:,}. Lower "
                "max_length, shorten the input, or train with model.max_input."
            )

    def _message(self, role: str, text: str) -> dict[str, Any]:
        if self.processor is None:
            return {"role": role, "content": text}
        photo = [{"type": "image"}] * (role == "user")
        return {"role": role, "content": [*photo, {"type": "text", "text": text}]}

    def _ids(self, text: str) -> list[int]:
        """A reference that spells a special token holds just that text."""
        side = "text" if self.family.is_causal else "text_target"
        options = {side: text, "add_special_tokens": False, "split_special_tokens": True}
        return self.tokenizer(**options)["input_ids"] if text else []

    def _start_and_ends(self, config: Any) -> tuple[list[int], Sequence[int]]:
        """The tokens that every output is given first, and those that end one."""
        if self.hub.config.model_type == "blip":
            return [config.bos_token_id], [config.sep_token_id]

        def setting(*keys: str) -> list[int]:
            owners = self.hub.generation_config, self.hub.config, config, self.tokenizer
            values = (getattr(owner, key, None) for key in keys for owner in owners)
            found: Any = next((value for value in values if value is not None), [])
            return found if isinstance(found, list) else [found]

        ends, start = setting("eos_token_id"), setting("decoder_start_token_id", "bos_token_id")
        if not ends or not (start or self.family.is_causal):
            raise self.hub.unfit("its configuration names no start token or no end token.")
        return [] if self.family.is_causal else start + setting("forced_bos_token_id"), ends

    def _optional_opening(self) -> list[int]:
        """BART's targets open with <s>. Unless that is forced, the model writes it itself."""
        if self.family.is_causal or len(self.start) > 1 or self.hub.config.model_type == "blip":
            return []
        special = set(self.tokenizer.all_special_ids) - {*self.ends, self.tokenizer.unk_token_id}
        return list(takewhile(special.__contains__, self.tokenizer(text_target="a")["input_ids"]))

    def _read_turn(self) -> None:
        """What stands between a prompt and its answer, and which token closes the answer."""
        asked = self.prompt("x")
        self._anchor = "\n" if asked.endswith("\n") else "x"
        self._lead = "" if asked[-1].isspace() else " "
        if self.settings.chat:
            before, _, after = self.prompt("x", _ANSWER).rpartition(_ANSWER)
            self._lead = " " if before == asked + " " else ""
            following = self.tokenizer(after, add_special_tokens=False)["input_ids"]
            closing = [token for token in following if token in self.ends][:1]
            self.ends = list(dict.fromkeys([*closing, *self.ends]))


# Within its window, sliding attention is plain attention.
_POSITION_KEYS = ("max_position_embeddings", "sliding_window")
