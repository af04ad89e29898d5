"""A small random model of each pretrained family, saved as a download would be."""

import json

import sentencepiece
import torch
import transformers as T
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

TEXTS = [
    "The dog cat kitten owl fox bear. Hund Katze Eule Fuchs Bär",
    "A red green blue circle square on the left and a small cross at the top.",
]
CHAT = (
    "{% for m in messages %}<turn>{{ m.role }}\n{{ m.content }}<end>\n{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)
VISION_CHAT = (
    "{% for m in messages %}{{ m.role }}:{% for part in m.content %}"
    "{% if part.type == 'image' %}<image>{% else %} {{ part.text }}{% endif %}{% endfor %}"
    "<end_of_utterance>\n{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
)
TEXT_FAMILIES = ["t5", "bart", "bart-unforced", "marian", "gpt2", "llama"]
PHOTO_FAMILIES = ["vit-gpt2", "blip", "idefics3"]
FAMILIES = TEXT_FAMILIES + PHOTO_FAMILIES

BERT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
BERT |= {"intermediate_size": 24, "initializer_range": 0.3}
VISION = BERT | {"image_size": 32, "patch_size": 8, "num_hidden_layers": 1}
BART = {"d_model": 16, "init_std": 0.3, "max_position_embeddings": 64}
for side in ("encoder", "decoder"):
    BART |= {f"{side}_layers": 2, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 24}
GPT2 = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 96, "initializer_range": 0.3}


def tokenizer(template=None, extra=(), **names):
    """<pad> is 0, </s> 1 and <s> 2."""
    inner, special = Tokenizer(models.BPE()), ["<pad>", "</s>", "<s>", *extra]
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    inner.train_from_iterator(TEXTS, trainer)
    if template:
        known = [("</s>", 1), ("<s>", 2)]
        inner.post_processor = processors.TemplateProcessing(single=template, special_tokens=known)
    names = {"pad_token": "<pad>", "eos_token": "</s>", "bos_token": "<s>"} | names
    return T.PreTrainedTokenizerFast(tokenizer_object=inner, **names)


def marian_tokenizer(folder):
    for side, texts in [("source", TEXTS), ("target", [*TEXTS, "The dog. The cat."])]:
        with (folder / f"{side}.spm").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=file,
                model_type="bpe",
                vocab_size=70,
                minloglevel=2,
            )
    files = [str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")]
    each = [sentencepiece.SentencePieceProcessor(model_file=file) for file in files[:2]]
    pieces = [own.id_to_piece(i) for own in each for i in range(3, 70)]
    pieces = dict.fromkeys(["<pad>", "</s>", "<unk>", *pieces])
    (folder / "vocab.json").write_text(json.dumps({p: i for i, p in enumerate(pieces)}))
    return T.MarianTokenizer(*files)


def write_model(family, folder):
    folder.mkdir(exist_ok=True)
    torch.manual_seed(0)
    ids, generation = {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}, {}
    pixels = {"size": {"height": 32, "width": 32}}
    if family == "t5":  # Its table has rows that no token stands for.
        parts = [own := tokenizer("$A </s>")]
        sizes = {"d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 2, "num_heads": 2}
        config = T.T5Config(vocab_size=len(own) + 5, decoder_start_token_id=0, **sizes)
        model = T.T5ForConditionalGeneration(config)
    elif family.startswith("bart"):
        parts = [own := tokenizer("<s> $A </s>")]
        config = T.BartConfig(vocab_size=len(own), decoder_start_token_id=1, **BART, **ids)
        model = T.BartForConditionalGeneration(config)
        generation = {"forced_bos_token_id": 2 if family == "bart" else None}
    elif family == "marian":
        parts = [own := marian_tokenizer(folder)]
        config = T.MarianConfig(vocab_size=len(own), decoder_start_token_id=0, **BART, **ids)
        model = T.MarianMTModel(config)
    elif family == "gpt2":  # One token pads, begins and ends.
        parts = [own := tokenizer(pad_token="</s>", bos_token="</s>")]
        config = T.GPT2Config(vocab_size=len(own), **GPT2, **dict.fromkeys(ids, 1))
        model = T.GPT2LMHeadModel(config)
    elif family == "llama":  # A turn ends with another token than a text does.
        parts = [own := tokenizer("<s> $A", ["<end>", "<turn>"], chat_template=CHAT)]
        config = T.LlamaConfig(vocab_size=len(own), num_key_value_heads=2, **BERT, **ids)
        model, generation = T.LlamaForCausalLM(config).bfloat16(), {"eos_token_id": [1, 3]}
    elif family == "vit-gpt2":
        parts = [own := tokenizer(), T.ViTImageProcessorPil(**pixels)]
        config = T.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
            T.ViTConfig(**VISION | {"hidden_size": 24}),
            T.GPT2Config(vocab_size=len(own), **GPT2, **ids),
        )
        model, generation = (
            T.VisionEncoderDecoderModel(config),
            {"decoder_start_token_id": 2, **ids},
        )
    elif family == "blip":
        parts = [own := tokenizer("<s> $A </s>"), T.BlipImageProcessorPil(**pixels)]
        text = BERT | ids | {"vocab_size": len(own), "sep_token_id": 1}
        model = T.BlipForConditionalGeneration(T.BlipConfig(text_config=text, vision_config=VISION))
    else:
        marks = ["<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
        own = tokenizer(None, marks)
        sizes = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
        photos = T.Idefics3ImageProcessorPil(**sizes)
        parts = [T.Idefics3Processor(photos, own, image_seq_len=4, chat_template=VISION_CHAT)]
        text = (
            BERT | ids | {"model_type": "llama", "vocab_size": len(own), "num_key_value_heads": 2}
        )
        config = T.Idefics3Config(
            text_config=text, vision_config=VISION, image_token_id=4, pad_token_id=0
        )
        model, generation = T.Idefics3ForConditionalGeneration(config), {"eos_token_id": 3}

    with torch.no_grad():  # So that outputs end at various lengths, and by either token.
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_(std=0.3)[0, 1] += 1.5
        getattr(model, "text_decoder", model).get_output_embeddings().weight[[1, 3]] *= 2.5
    model.generation_config.update(**generation)
    for part in (*parts, model):
        part.save_pretrained(folder)
    return folder


def plain_generate(folder, sources, prompt="{source}", **options):
    """What a user of transformers alone would write, with left padding."""
    from PIL import Image

    config, own = T.AutoConfig.from_pretrained(folder), T.AutoTokenizer.from_pretrained(folder)
    causal = not config.is_encoder_decoder and config.model_type != "blip"
    own.padding_side = "left" if causal else "right"
    if isinstance(sources[0], str):
        kind = T.AutoModelForCausalLM if causal else T.AutoModelForSeq2SeqLM
        texts = [prompt.replace("{source}", source) for source in sources]
        if own.chat_template:
            turns = [[{"role": "user", "content": text}] for text in texts]
            inputs = own.apply_chat_template(
                turns, add_generation_prompt=True, padding=True, return_tensors="pt"
            )
        else:
            own.pad_token = own.pad_token or own.eos_token
            inputs = own(texts, padding=True, return_tensors="pt")
    else:
        kind, photos = T.AutoModelForImageTextToText, [Image.open(path) for path in sources]
        if causal:
            processor = T.AutoProcessor.from_pretrained(folder, padding_side="left")
            turn = {
                "role": "user",
                "content": [{"type": "image"}, {"type": "text", "text": prompt}],
            }
            texts = [processor.apply_chat_template([turn], add_generation_prompt=True)] * len(
                photos
            )
            inputs = processor(
                text=texts, images=[[p] for p in photos], padding=True, return_tensors="pt"
            )
        else:
            inputs = T.AutoImageProcessor.from_pretrained(folder)(photos, return_tensors="pt")
    model = kind.from_pretrained(folder)
    ids = model.generate(**inputs, generation_config=model.generation_config, **options)
    ids = ids[:, inputs["input_ids"].size(1) :] if causal else ids
    return [text.strip() for text in own.batch_decode(ids, skip_special_tokens=True)]
