"""A pretrained model's own tokenizer: its prompts, its forced start and its ways to end."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch

from seqcritic.errors import InputError, some
from seqcritic.formats.example import Example, Turn
from seqcritic.io.images import open_photo
from seqcritic.models.hub import HubModel, prepare_photos
from seqcritic.models.pretrained.settings import LANGUAGES, SOURCE, Family, PretrainedModel
from seqcritic.runs.folder import RunFolder

_ANSWER = "Answer"  # Stands in for one, to see what a chat template puts around it.


class HubTokenizer:
    """Needs no weights. Its `settings` have the keys filled in that follow from the model."""

    def __init__(self, hub: HubModel, settings: PretrainedModel) -> None:
        self.hub, self.family = hub, Family.of(hub)
        self.tokenizer = self._template_owner = hub.tokenizer()
        self.processor: Any = None
        if self.family is Family.VISION_CHAT:
            self.processor = self._template_owner = hub.processor()
        elif self.family is Family.CAPTIONER:
            self.processor = hub.image_processor()
        photos = getattr(self.processor, "image_processor", self.processor)
        has_tiles = hasattr(photos, "do_image_splitting")
        try:
            has_template = bool(self._template_owner.chat_template)
            settings = settings.fitted_to(self.family, has_template, has_tiles, self._has_languages)
        except ValueError as error:
            raise InputError(f"model.{error}.") from None
        self.settings = settings
        if has_tiles:
            photos.do_image_splitting = settings.tiles

        config = hub.config.get_text_config(decoder=True)
        self.positions = _positions(config)
        self.start, self.ends = self._start_and_ends(config)
        if settings.source_language and settings.target_language:
            self.start = self._with_languages(settings.source_language, settings.target_language)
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

    def save(self, run: RunFolder) -> None:
        self.hub.copy_if_local(run.base_folder)

    def encode(self, text: str) -> list[int]:
        # Some tokenizers mark the start of a text, and an answer is not at the start.
        anchor, ids = self._ids(self._anchor), self._ids(self._anchor + self._lead + text)
        ids = ids[len(anchor) :] if ids[: len(anchor)] == anchor else self._ids(self._lead + text)
        return [*self._opening, *(i for i in ids if i not in self.ends), self.ends[0]]

    def decode(self, ids: Iterable[int], source: Path | str = "") -> str:
        kept = [token for token in ids if token not in self.ends]
        return self.tokenizer.decode(kept, skip_special_tokens=True).strip()

    def encode_input(self, example: Example) -> list[int]:
        if not example.turns:
            return self.encode_source(example.text)
        has_system = any(turn.role == "system" for turn in example.turns)
        if not self.settings.chat or (has_system and self.settings.system is not None):
            raise InputError(
                f"{example.place}: this chat has a system turn of its own. Leave out model.system."
                if self.settings.chat
                else needs_template(example)
            )
        return self.encode_source(example.turns[-1].content, example.turns[:-1])

    def encode_source(self, text: str, earlier: Sequence[Turn] = ()) -> list[int]:
        if limit := self.settings.max_input:
            ids = self.tokenizer(text, add_special_tokens=False)["input_ids"]
            text = self.tokenizer.decode(ids[:limit]) if len(ids) > limit else text
        plain = not self.settings.chat  # A template writes its own special tokens.
        return self.tokenizer(self.prompt(text, None, earlier), add_special_tokens=plain)[
            "input_ids"
        ]

    def inputs(self, examples: Sequence[Example]) -> tuple[list[list[int]], dict[str, Any]]:
        """Each one's prompt as ids, if it has one, and any tensors that hold the photos."""
        if self.processor is None:
            return list(map(self.encode_input, examples)), {}
        found = self._processed(examples)
        if self.family is Family.CAPTIONER:
            return [], found
        ids, real = found.pop("input_ids"), found.pop("attention_mask").bool()
        tensors = {key: value for key, value in found.items() if "token_type" not in key}
        return [row[mask].tolist() for row, mask in zip(ids, real, strict=True)], tensors

    def whole_inputs(self, example: Example) -> dict[str, Any]:
        """As transformers itself would give them to the model."""
        if self.processor is None:
            return {"input_ids": torch.tensor([self.encode_input(example)])}
        return self._processed([example])

    def _processed(self, examples: Sequence[Example]) -> dict[str, Any]:
        photos = [open_photo(example.photo) for example in examples]
        if self.family is Family.CAPTIONER:
            return dict(prepare_photos(self.processor, images=photos))
        texts, each = [self.prompt("")] * len(photos), [[photo] for photo in photos]
        options = {"padding": True, "add_special_tokens": False}
        return dict(prepare_photos(self.processor, images=each, text=texts, **options))

    def prompt(self, source: str, answer: str | None = None, earlier: Sequence[Turn] = ()) -> str:
        text = (self.settings.prompt or "").replace(SOURCE, source)
        if not self.settings.chat:
            return text
        turns = [("system", self.settings.system), *earlier, ("user", text), ("assistant", answer)]
        messages = [self._message(role, said) for role, said in turns if said is not None]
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

    def check_languages(self) -> None:
        """Left to itself, such a tokenizer marks both sides as English."""
        if self._has_languages and not all(getattr(self.settings, key) for key in LANGUAGES):
            raise self.hub.unfit(
                "it translates between many languages. Set model.source_language and "
                f"model.target_language to two of its codes, such as {self.tokenizer.src_lang}."
            )

    @property
    def _has_languages(self) -> bool:
        return self.family is Family.ENCODER_DECODER and hasattr(
            self.tokenizer, "set_tgt_lang_special_tokens"
        )

    def _with_languages(self, source: str, target: str) -> list[int]:
        """The tokens that every output is given first."""
        tokenizer, special = self.tokenizer, set(self.tokenizer.all_special_tokens)
        codes = list(getattr(tokenizer, "lang_code_to_id", ())) or sorted(
            token for token in {*special, *tokenizer.get_added_vocab()} if token[0].isalpha()
        )
        for key, code in zip(LANGUAGES, (source, target), strict=True):
            if code not in codes:
                close = get_close_matches(code, codes, 3, 0.3) or codes[:3]
                raise InputError(f"model.{key}: the model has no {code!r}. Try {some(close)}.")
        tokenizer.src_lang, tokenizer.tgt_lang = source, target
        marks = tokenizer(text_target="")["input_ids"]
        (language,) = (token for token in marks if token not in self.ends)
        # The first mBART ends a target with its language, and starts decoding from that.
        return [language] if marks[-1] == language else [self.start[0], language]

    def _message(self, role: str, text: str) -> dict[str, Any]:
        if self.processor is None:
            return {"role": role, "content": text}
        photo = [{"type": "image"}] if role == "user" else []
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
        given = len(self.start) > 1 or self.settings.target_language
        if self.family.is_causal or given or self.hub.config.model_type == "blip":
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


def needs_template(example: Example) -> str:
    return (
        f"{example.place}: this prompt is a chat of several turns, and the model reads no chat "
        "template. Use a model that does, or write each prompt as one text."
    )


def _positions(config: Any) -> int | None:
    """Up to here, attention is plain attention, and a position means the same in any batch."""
    keys = ("max_position_embeddings", "sliding_window", "attention_chunk_size")
    limits = [getattr(config, key, None) for key in keys]
    rope = getattr(config, "rope_parameters", None) or {}
    for parameters in (rope, *rope.values()):  # Some have one for each kind of layer.
        if isinstance(parameters, dict) and parameters.get("rope_type") == "longrope":
            key = "original_max_position_embeddings"
            limits += [parameters.get(key), getattr(config, key, None)]
    return min(filter(None, limits), default=None)
