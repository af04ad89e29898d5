"""A stage of a pretrained model, as a folder that plain transformers loads."""

import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError
from seqcritic.io.writing import writing
from seqcritic.models.hub import quietly
from seqcritic.models.pretrained.settings import LANGUAGES, SOURCE, Family
from seqcritic.models.pretrained.tokenizer import HubTokenizer
from seqcritic.search.decoding import Decoding


def write_model(
    load: Callable[[], Any], tokenizer: HubTokenizer, decoding: Decoding, folder: Path, stage: str
) -> None:
    """`load` gives the policy. Adapters are merged."""
    config, model = generation_config(decoding, tokenizer), load().model
    if tokenizer.settings.lora:
        from seqcritic.models.pretrained.lora import merge_adapters

        merge_adapters(model)
    model.generation_config = config
    folder.parent.mkdir(parents=True, exist_ok=True)
    with writing(folder), tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, "model")
        with quietly():
            for part in filter(None, [tokenizer.tokenizer, tokenizer.processor, model]):
                part.save_pretrained(draft)
        (draft / "README.md").write_text(_card(tokenizer, stage), encoding="utf-8")
        for file in draft.glob("*.safetensors"):  # The library lets their owner alone read them.
            shutil.copymode(draft / "README.md", file)
        if folder.exists():
            folder.rmdir()
        draft.rename(folder)


def generation_config(decoding: Decoding, tokenizer: HubTokenizer) -> Any:
    from transformers import GenerationConfig

    unfit = {
        "mbr": decoding.mbr,
        "groups": decoding.diversity is not None,
        # It would count the prompt's n-grams too.
        "no_repeat": decoding.no_repeat and tokenizer.family.is_causal,
    }
    if refused := list(filter(unfit.get, unfit)):
        raise InputError(
            f"transformers does not decode as {refused[0]} does here. Export with other "
            "settings, such as --beam 1 --no-repeat 0."
        )
    assert decoding.max_length
    start, forced, pad = tokenizer.start, len(tokenizer.start[1:]), tokenizer.tokenizer.pad_token_id
    keys: dict[str, Any] = {"do_sample": False, "num_beams": decoding.beam_size}
    if decoding.sample:
        keys = {"do_sample": True, "top_k": decoding.top_k or 0}
        keys |= decoding.model_dump(include={"temperature", "top_p"})
    elif decoding.beam_size != 1:
        keys |= {"length_penalty": decoding.length_penalty, "early_stopping": "never"}
    return GenerationConfig(
        **keys,
        max_new_tokens=decoding.max_length + forced,
        min_new_tokens=decoding.min_length + forced,
        no_repeat_ngram_size=decoding.no_repeat,
        decoder_start_token_id=start[0] if start else None,
        forced_bos_token_id=start[1] if forced else None,
        eos_token_id=list(tokenizer.ends),
        pad_token_id=tokenizer.ends[0] if pad is None else pad,
        # A forced token must not be suppressed, as that comes later and would leave none.
        suppress_tokens=[token for token in tokenizer.banned if token not in start[1:]],
        renormalize_logits=True,
        use_cache=True,
    )


def _card(tokenizer: HubTokenizer, stage: str) -> str:
    settings = tokenizer.settings
    lines = [f"# {Path(settings.name).name}, after seqcritic's {stage} stage", ""]
    if tokenizer.family is Family.CAPTIONER:
        lines += ["It reads a photo alone. Pass `generation_config=model.generation_config`."]
    else:
        how = "as a user's turn of its chat template" if settings.chat else "as plain text"
        where = (
            f", with the input in the place of `{SOURCE}`" if SOURCE in str(settings.prompt) else ""
        )
        keys = settings.model_dump(
            include={"prompt", "system", "max_input", *LANGUAGES}, exclude_none=True
        )
        lines += [f"Give it this prompt {how}{where}.", "", f"    {json.dumps(keys)}"]
    return "\n".join(lines) + "\n"
