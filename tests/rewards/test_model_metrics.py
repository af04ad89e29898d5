"""Metrics that run a model, on small random ones: beside bert-score, and plain transformers."""

import bert_score
import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import seqcritic
from common import TINY
from seqcritic.models import hardware
from seqcritic.rewards import bertscore, text_model
from seqcritic.rewards.base import Output
from seqcritic.runs.folder import RunFolder
from tiny_encoders import SMALL, VISION

WORDS = "[PAD] [UNK] [CLS] [SEP] a photo depicts red blue green square circle and : user assistant"
TEXTS = ["a red square", "blue", "a green circle and a blue square and a red", "red red", "circle"]
REFERENCES = [[TEXTS[n - 1], TEXTS[n - 2] + " and"] for n in range(len(TEXTS))]
SOURCES = [group[0] for group in REFERENCES]
TEXT = {**SMALL, "vocab_size": 16, "max_position_embeddings": 32, "pad_token_id": 0}
LABELS = {0: "neutral", 1: "ENTAILMENT", 2: "contradiction"}


@pytest.fixture(autouse=True)
def in_fp32_and_several_batches(monkeypatch):
    monkeypatch.setattr(hardware, "has_bf16", lambda _: False)
    monkeypatch.setitem(text_model.TOKENS_PER_BATCH, "cpu", 30)
    monkeypatch.setattr(bertscore, "CHARACTERS_AT_ONCE", 100)


def saved(folder, kind, config, **tokenizer_keys):
    core = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORDS.split())}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    marks = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "cls", "sep")}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, model_max_length=32, **marks, **tokenizer_keys
    )
    torch.manual_seed(1)
    model = kind(config).eval()
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    return model, tokenizer


def classifier(folder, **keys):
    config = transformers.BertConfig(**TEXT, initializer_range=0.5, **keys)
    inputs = ["input_ids", "token_type_ids", "attention_mask"]
    kind = transformers.BertForSequenceClassification
    model, tokenizer = saved(folder, kind, config, model_input_names=inputs)
    return lambda *texts: model(**tokenizer(*texts, return_tensors="pt")).logits[0].detach()


def each(name, outputs=TEXTS, references=(), **options):
    return seqcritic.score(outputs, references, name, **options).per_item[name] / 100


@pytest.mark.parametrize("layer", [1, 2])
def test_bertscore_equals_its_makers(tmp_path, monkeypatch, layer):
    monkeypatch.chdir(tmp_path)  # Theirs takes any path with "t5" in it for T5's.
    config = transformers.BertConfig(**TEXT | {"num_hidden_layers": 2}, initializer_range=0.5)
    saved("model", transformers.BertModel, config)
    outputs = [*TEXTS[:-1], "red " * 40]
    expected = bert_score.score(outputs, REFERENCES, "model", layer, batch_size=1)[2]
    assert each(f"bertscore@model@{layer}", outputs, REFERENCES) == pytest.approx(
        expected, abs=1e-5
    )
    (note,) = seqcritic.score(outputs, REFERENCES, f"bertscore@model@{layer}").notes
    assert "1 text(s) reach its model's limit of 32 tokens" in note
    assert each(f"bertscore@model@{layer}", ["", "red"], [["red"], [""]]).tolist() == [0, 0]
    for name, message in {"model": "Say which layer", "model@3": "from 1 to 2"}.items():
        with pytest.raises(seqcritic.InputError, match=message):
            each(f"bertscore@{name}", TEXTS, REFERENCES)


def test_bertscores_english_model_is_refused_for_another_script():
    with pytest.raises(seqcritic.InputError, match="multilingual"):
        each("bertscore", ["собака"], [["рыжая собака"]])


def test_a_classifier_reads_what_its_name_says(tmp_path):
    logits = classifier(tmp_path, id2label=LABELS)
    alone = [logits(text).softmax(0)[2].item() for text in TEXTS]
    assert each(f"classifier@{tmp_path}@Contradiction") == pytest.approx(alone, abs=1e-5)
    pairs = zip(REFERENCES, TEXTS, strict=True)
    entailed = np.array([[logits(r, text).softmax(0)[1] for r in refs] for refs, text in pairs])
    assert each(f"nli@{tmp_path}", sources=SOURCES) == pytest.approx(entailed[:, 0], abs=1e-5)
    found = each(f"reference-nli@{tmp_path}", TEXTS, REFERENCES)
    assert found == pytest.approx(entailed.max(1), abs=1e-5)
    assert each(f"nli@{tmp_path}", [" "], sources=["red"]) == [0]
    with pytest.raises(seqcritic.InputError, match="neutral, ENTAILMENT, contradiction"):
        each(f"classifier@{tmp_path}")


def test_labels_that_do_not_exclude_each_other_get_a_sigmoid(tmp_path):
    logits = classifier(tmp_path, id2label=LABELS, problem_type="multi_label_classification")
    expected = [logits(text).sigmoid()[0].item() for text in TEXTS]
    assert each(f"classifier@{tmp_path}@neutral") == pytest.approx(expected, abs=1e-5)


def test_a_reward_model_reads_a_pair(tmp_path):
    logits = classifier(tmp_path, num_labels=1)
    expected = [logits(*pair).item() for pair in zip(SOURCES, TEXTS, strict=True)]
    assert each(f"reward-model@{tmp_path}", sources=SOURCES) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("pad", [0, None])
def test_a_reward_model_with_a_template_reads_a_chat(tmp_path, pad):
    config = transformers.LlamaConfig(**TEXT | {"pad_token_id": pad}, num_labels=1)
    template = "{% for m in messages %}{{ m.role }} : {{ m.content }} {% endfor %}"
    kind = transformers.LlamaForSequenceClassification
    model, tokenizer = saved(tmp_path, kind, config, chat_template=template)
    sources, expected = [*SOURCES[:-1], "red " * 40], []
    for source, text in zip(sources, TEXTS, strict=True):
        ids = tokenizer.convert_tokens_to_ids(f"user : {source} assistant : {text}".split())
        expected.append(model(torch.tensor([ids[-32:]])).logits.item())
    assert each(f"reward-model@{tmp_path}", sources=sources) == pytest.approx(expected, abs=1e-6)


def test_a_model_with_no_classifier_is_refused(tmp_path):
    saved(tmp_path, transformers.BertModel, transformers.BertConfig(**TEXT))
    with pytest.raises(seqcritic.InputError, match="no sequence-classification model"):
        each(f"classifier@{tmp_path}")


@pytest.fixture
def clip(tmp_path):
    """Its folder, and unit vectors of texts and of square photos."""
    text = TEXT | {"eos_token_id": 3}
    config = transformers.CLIPConfig(vision_config=VISION, text_config=text, projection_dim=4)
    model, tokenizer = saved(tmp_path / "clip", transformers.CLIPModel, config)
    processor = transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)
    processor.save_pretrained(tmp_path / "clip")

    def vector(given):
        if isinstance(given, str):
            found = model.get_text_features(**tokenizer(given, return_tensors="pt"))
        else:
            found = model.get_image_features(**processor(given, return_tensors="pt"))
        return torch.nn.functional.normalize(found.pooler_output)[0].detach().numpy()

    return tmp_path / "clip", vector


def noise(folder, count, width):
    paths = [folder / f"{n}.png" for n in range(count)]
    for n, path in enumerate(paths):
        blocks = np.random.default_rng(n).integers(256, size=(2, 3, 3), dtype=np.uint8)
        Image.fromarray(blocks).resize((width, 32)).save(path)
    return paths


def test_clipscore_and_refclipscore_follow_the_paper(clip, tmp_path):
    (folder, vector), photos = clip, noise(tmp_path, len(TEXTS), 39)
    plain, with_references = [], []
    for photo, text, references in zip(photos, TEXTS, REFERENCES, strict=True):
        ours, *theirs = (vector(f"a photo depicts {each}") for each in (text, *references))
        # torchvision rounds the margin of 3.5 pixels to 4.
        plain.append(2.5 * max(ours @ vector(Image.open(photo).crop((4, 0, 36, 32))), 0))
        nearest = max(0, *(ours @ other for other in theirs))
        with_references.append(2 * plain[-1] * nearest / (plain[-1] + nearest))
    assert max(plain) > 0.2
    assert each(f"clipscore@{folder}", images=photos) == pytest.approx(plain, abs=2e-3)
    found = each(f"refclipscore@{folder}", TEXTS, REFERENCES, images=photos)
    assert found == pytest.approx(with_references, abs=2e-3)


def test_self_retrieval_ranks_a_photo_among_the_different_ones(clip, tmp_path):
    (folder, vector), photos = clip, noise(tmp_path, 12, 32)
    pool = np.stack([vector(Image.open(photo)) for photo in photos])
    texts = [text for text in TEXTS[:3] for _ in photos]
    ranks = np.concatenate([np.argsort(np.argsort(-pool @ vector(t))) + 1 for t in TEXTS[:3]])
    found = seqcritic.score(texts, (), "self-retrieval", images=photos * 3, image_text_model=folder)
    for top in (1, 5, 10):
        assert found.per_item[f"self-retrieval-{top}"].tolist() == (100 * (ranks <= top)).tolist()
    assert ",12-photos" in found.signature

    examples = [seqcritic.Example(n, photo) for n, photo in enumerate(photos)]
    reward = seqcritic.MetricReward(examples, {f"self-retrieval-1@{folder}": 1.0})
    assert reward([Output(text, True) for text in texts], examples * 3) == pytest.approx(1 / ranks)

    few = seqcritic.score(texts[:5], (), f"self-retrieval@{folder}", images=photos[:5])
    assert np.isnan(list(few.scores.values())).tolist() == [False, True, True]
    with pytest.raises(seqcritic.InputError, match="names its own image_text_model"):
        each(f"image-text@{folder}", images=photos[:5], image_text_model=folder)


def test_they_reward_select_and_rerank(clip, shapes, tmp_path, cli):
    classifier(tmp_path / "nli", id2label=LABELS)
    names = [f"{name}@{clip[0]}" for name in ("refclipscore", "self-retrieval-1")]
    names += [f"reference-nli@{tmp_path / 'nli'}", f"bertscore@{tmp_path / 'nli'}@1"]
    sets = [*TINY, "self-critical.max_steps=2", "cross-entropy.select_by=last"]
    words = [
        w for o, all in {"--reward": names, "--set": sets}.items() for v in all for w in (o, v)
    ]
    assert cli("train", shapes, "--recipe", "demo", "--out", tmp_path / "run", *words)[0] == 0
    stored = RunFolder(tmp_path / "run").results()["self-critical"]["splits"]["test"]["scores"]
    again = seqcritic.evaluate(tmp_path / "run", metrics=names).scores
    assert again == pytest.approx({name: stored[name] for name in names}, abs=1e-3)

    model, photos = seqcritic.load(tmp_path / "run"), sorted(shapes.parent.glob("images/*"))[:9]
    rows = model.outputs(photos, beam=4, n_best=4, mbr=names[1]).rows
    pool = np.stack([clip[1](Image.open(photo).convert("RGB")) for photo in photos])
    for n, row in enumerate(rows):
        cosines = pool @ clip[1](row["caption"])
        near = np.abs(cosines - cosines[n // 4]) < 2e-3  # Photos are kept in 16 bits.
        above = ((cosines > cosines[n // 4]) & ~near).sum()
        assert above < round(100 / row["score"]) <= above + near.sum()
