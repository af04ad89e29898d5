"""A pretrained model gives the logits that it gives untouched, or it is refused."""

import pytest
import torch
import transformers as T

import seqcritic
from fine_tuning import train
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.objectives.cross_entropy import references_of
from tiny_models import BART, BERT, VISION, tokenizer

IDS = {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
GEMMA_CHAT = (
    "{% for m in messages %}{{ m.role }}:{% for part in m.content %}"
    "{% if part.type == 'image' %}<boi>{% else %} {{ part.text }}{% endif %}{% endfor %}"
    "</s>{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
)


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


def gpt_oss(folder):
    own, sizes = tokenizer(), {"num_local_experts": 2, "num_experts_per_tok": 1, "head_dim": 4}
    config = T.GptOssConfig(vocab_size=len(own), num_key_value_heads=2, **sizes, **BERT, **IDS)
    return saved(folder, own, T.GptOssForCausalLM(config))


def gemma_with_photos(folder):
    marks = {"boi_token": "<boi>", "eoi_token": "<eoi>", "image_token": "<image>"}
    own = tokenizer(None, list(marks.values()), extra_special_tokens=marks)
    photos = T.Gemma3ImageProcessorPil(size={"height": 32, "width": 32})
    text = BERT | IDS | {"vocab_size": len(own), "num_key_value_heads": 2, "head_dim": 4}
    places = {"boi_token_index": 3, "eoi_token_index": 4, "image_token_index": 5}
    config = T.Gemma3Config(text_config=text, vision_config=VISION, mm_tokens_per_image=4, **places)
    model = T.Gemma3ForConditionalGeneration(config)
    torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)
    return saved(folder, T.Gemma3Processor(photos, own, GEMMA_CHAT, image_seq_length=4), model)


@pytest.mark.parametrize(("make", "like"), [(gpt_oss, "gpt2"), (gemma_with_photos, "idefics3")])
def test_a_model_that_we_would_compute_otherwise_is_refused(make, like, shapes, pairs, tmp_path):
    torch.manual_seed(0)
    folder = make(tmp_path / "model")
    with pytest.raises(InputError, match="differ from the model's own"):
        seqcritic.pretrained(folder)
    with pytest.raises(InputError, match="differ from the model's own"):
        train(like, folder, tmp_path / "run", shapes, pairs, ["cross-entropy"])


def test_longrope_is_exact_up_to_its_switch_and_refused_past_it(tmp_path):
    torch.manual_seed(0)
    rope = {"rope_type": "longrope", "short_factor": [1.0, 1.0], "long_factor": [4.0, 9.0]}
    own, sizes = (
        tokenizer(),
        {"max_position_embeddings": 256, "original_max_position_embeddings": 64},
    )
    config = T.Phi3Config(vocab_size=len(own), rope_parameters=rope, **sizes, **BERT, **IDS)
    policy = seqcritic.pretrained(
        saved(tmp_path, own, model := T.Phi3ForCausalLM(config).eval()), "cpu"
    )

    def logits(words):
        batch = policy.collate(
            [Example(0, "Hund " * words, ("dog cat",)), Example(1, "a", ("dog",))]
        )
        forced = policy.teacher_force(policy.encode(batch), gold := references_of(policy, batch))
        ids = [*policy.tokenizer.encode_source("Hund " * words), *gold.tolist()[0][:-1]]
        theirs = model(torch.tensor([ids])).logits[0, -int(gold.lengths[0]) :]
        return forced.logits()[forced.at[0]], theirs

    torch.testing.assert_close(*logits(50), atol=1e-4, rtol=0)
    with pytest.raises(InputError, match="limit of 64"):
        logits(70)


def translator(kind, folder):
    """With the codes of German and French, and what the makers' own code feeds the decoder."""
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *"abcdefghijklmnopqrstuvwxyzATHKEFBä.,"]
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    if kind == "nllb":
        own = T.NllbTokenizer(vocab={piece: n for n, piece in enumerate(pieces)}, merges=[])
        config = T.M2M100Config(vocab_size=len(own), decoder_start_token_id=2, **BART, **ids)
        return saved(folder, own, T.M2M100ForConditionalGeneration(config)), "deu_Latn", "fra_Latn"
    make = T.MBart50Tokenizer if kind == "mbart-50" else T.MBartTokenizer
    own = make(vocab=[(piece, 0.0) for piece in pieces])
    config = T.MBartConfig(vocab_size=len(own), decoder_start_token_id=2, **BART, **ids)
    return saved(folder, own, T.MBartForConditionalGeneration(config)), "de_DE", "fr_XX"


@pytest.mark.parametrize("kind", ["nllb", "mbart", "mbart-50"])
def test_a_translator_of_many_languages_needs_both_named(kind, shapes, pairs, tmp_path):
    torch.manual_seed(0)
    folder, source, target = translator(kind, tmp_path / "model")
    with pytest.raises(InputError, match=r"model\.source_language and model\.target_language"):
        train("t5", folder, tmp_path / "run", shapes, pairs, ["cross-entropy"])
    with pytest.raises(InputError, match="has no 'german'"):
        seqcritic.pretrained(folder, source_language="german", target_language=target)

    policy = seqcritic.pretrained(folder, "cpu", source_language=source, target_language=target)
    batch = policy.collate([Example(0, "Hund Katze", ("le chat",))])
    forced = policy.teacher_force(policy.encode(batch), references_of(policy, batch))
    own = T.AutoTokenizer.from_pretrained(folder, src_lang=source, tgt_lang=target)
    given = own("Hund Katze", text_target="le chat", return_tensors="pt")
    theirs = T.AutoModelForSeq2SeqLM.from_pretrained(folder)(**given).logits[0]
    # The target's language is given to the model, and not predicted.
    theirs = theirs[:-1] if kind == "mbart" else theirs[1:]
    torch.testing.assert_close(forced.logits()[forced.at[0]], theirs, atol=1e-4, rtol=0)

    sets = {"model.source_language": source, "model.target_language": target}
    train("t5", folder, tmp_path / "run", shapes, pairs, ["cross-entropy"], sets)
    out = seqcritic.export(tmp_path / "run", tmp_path / "out")
    exported = T.AutoTokenizer.from_pretrained(out)
    ids = T.AutoModelForSeq2SeqLM.from_pretrained(out).generate(
        **exported("Hund", return_tensors="pt")
    )
    text = exported.decode(ids[0], skip_special_tokens=True).strip()
    assert [text] == seqcritic.generate(tmp_path / "run", ["Hund"])
