"""The [model] keys of a pretrained model, and which family it belongs to."""

from enum import Enum
from typing import Any, Self

from pydantic import Field

from seqcritic.models.hub import HubModel, ModelName
from seqcritic.settings import Settings

SOURCE = "{source}"
LANGUAGES = ("source_language", "target_language")
PHOTO_PROMPT = "Describe this photo in one short sentence."


class Family(Enum):
    ENCODER_DECODER = "an encoder-decoder"
    CAUSAL = "a causal model"
    CAPTIONER = "an image encoder with a decoder"
    VISION_CHAT = "a vision-language chat model"

    @classmethod
    def of(cls, hub: HubModel) -> Family:
        import transformers

        config = hub.config
        if config.model_type in ("blip", "vision-encoder-decoder"):
            return cls.CAPTIONER
        if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            if not config.is_encoder_decoder:
                return cls.VISION_CHAT
        elif config.is_encoder_decoder:
            if type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
                return cls.ENCODER_DECODER
        elif type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return cls.CAUSAL
        raise hub.unfit(f"a {config.model_type} model is of no family that seqcritic trains.")

    @property
    def reads(self) -> str:
        return "text" if self in (Family.ENCODER_DECODER, Family.CAUSAL) else "photos"

    @property
    def is_causal(self) -> bool:
        """Whether the output goes on from the input, in one stack of layers."""
        return self in (Family.CAUSAL, Family.VISION_CHAT)


class PretrainedModel(Settings):
    name: ModelName
    lora: int = Field(default=0, ge=0, le=1024)  # The rank. 0 trains the weights themselves.
    gradient_checkpointing: bool = False
    prompt: str | None = None
    chat: bool | None = None  # None: if it has a chat template
    system: str | None = None
    max_input: int | None = Field(default=None, ge=1)
    tiles: bool | None = None
    source_language: str | None = None
    target_language: str | None = None

    def fitted_to(
        self, family: Family, has_template: bool, has_tiles: bool, has_languages: bool
    ) -> Self:
        text = {"prompt": SOURCE, "max_input": None}
        keys: dict[Family, dict[str, Any]] = {
            Family.ENCODER_DECODER: text,
            Family.CAUSAL: text | {"chat": has_template, "system": None},
            Family.CAPTIONER: {},
            Family.VISION_CHAT: {"prompt": PHOTO_PROMPT, "chat": True, "system": None},
        }
        read = keys[family] | ({"tiles": False} if has_tiles else {})
        read |= dict.fromkeys(LANGUAGES if has_languages else ())
        among = ["prompt", "chat", "system", "max_input", "tiles", *LANGUAGES]
        fitted = self.changed(**self.only_for(self.name, read, among))
        fitted._check(family, has_template)
        return fitted

    def _check(self, family: Family, has_template: bool) -> None:
        if self.chat and not has_template:
            raise ValueError(f"chat needs a chat template, and {self.name} has none")
        if family is Family.VISION_CHAT and not self.chat:
            raise ValueError("chat is how this model is shown a photo. Leave it out")
        if self.system is not None and not self.chat:
            raise ValueError("system has no effect without a chat template. Put it in the prompt")
        if self.prompt is not None and (SOURCE in self.prompt) != (family.reads == "text"):
            raise ValueError(
                f"prompt must hold {SOURCE}, where the input goes. Add it"
                if family.reads == "text"
                else f"prompt holds {SOURCE}, and the input is a photo. Take it out"
            )
