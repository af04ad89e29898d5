"""sacrebleu, rouge-score and hand calculation are the oracles."""

import json

import numpy as np
import pytest
import sacrebleu
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rouge_score.rouge_scorer import RougeScorer
from tokenizers import Tokenizer, models, pre_tokenizers

import seqcritic
from seqcritic.metrics.registry import METRICS
from seqcritic.rewards.base import Output
from seqcritic.rewards.metric import MetricReward
from tiny_encoders import SMALL, SQUARE, VISION
from toy import example
from word_metrics import WORD_METRICS

PIECES = [
    *("The", "the", "dog", "dogs", "running", "runs", "café", "it's", "3", "1,000", "&amp;"),
    *(" ", " ", " ", " ", " ", " ", ".", ",", "-", "(", '"', "\n", "\u00a0", "<skipped>"),
]
CHINESE = ["一只", "狗", "在", "草地", "上", "跑", "。", "，", " ", "T恤"]


def corpora(pieces, prefix=""):
    text = st.lists(st.sampled_from(pieces), max_size=24).map("".join)
    references = st.lists(text.map(lambda t: prefix + t), min_size=2, max_size=2)
    return st.lists(st.tuples(text, references), min_size=1, max_size=5).map(
        lambda rows: list(zip(*rows, strict=True))
    )


def assert_equals_sacrebleu(outputs, references, tokenizer):
    found = seqcritic.score(outputs, references, "sacrebleu,chrf")
    streams = list(zip(*references, strict=True))
    bleu = sacrebleu.corpus_bleu(outputs, streams, tokenize=tokenizer, force=True).score
    chrf = sacrebleu.corpus_chrf(outputs, streams).score
    assert found.scores == pytest.approx({"sacrebleu": bleu, "chrf": chrf}, abs=1e-6)
    for i, pair in enumerate(zip(outputs, references, strict=True)):
        expected = sacrebleu.sentence_bleu(*pair, tokenize=tokenizer).score
        assert found.per_item["sacrebleu"][i] == pytest.approx(expected, abs=1e-6)
        assert found.per_item["chrf"][i] == pytest.approx(sacrebleu.sentence_chrf(*pair).score)
    assert f"sacrebleu:{tokenizer}," in found.signature


@given(corpora(PIECES))
def test_bleu_and_chrf_equal_sacrebleu(corpus):
    assert_equals_sacrebleu(*corpus, "13a")


@given(corpora(CHINESE, prefix="两个人" * 12))
def test_chinese_gets_sacrebleus_chinese_tokenizer(corpus):
    assert_equals_sacrebleu(*corpus, "zh")


@given(corpora(PIECES))
def test_summary_rouge_equals_rouge_score(corpus):
    found = seqcritic.score(*corpus, "summary-rouge")
    theirs = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)
    for i, (output, references) in enumerate(zip(*corpus, strict=True)):
        expected = [100 * s.fmeasure for s in theirs.score_multi(references, output).values()]
        assert [scores[i] for scores in found.per_item.values()] == pytest.approx(expected)


@pytest.mark.parametrize("name", [name for name in WORD_METRICS if METRICS[name].higher_is_better])
@pytest.mark.parametrize(
    "texts",
    [
        ("a brown dog runs on the wet grass", "a brown dog runs on sand", "two people talk"),
        ("一只棕色的狗在草地上奔跑。", "一只棕色的狗在沙滩上。", "两个人聊天。"),
        ("茶色い犬が芝生の上を走っている。", "茶色い犬が砂浜にいる。", "二人、話す。"),
        ("рыжая собака бежит по мокрой траве", "рыжая собака бежит по песку", "два человека"),
    ],
    ids=["english", "chinese", "japanese", "russian"],
)
def test_each_metric_ranks_exact_over_near_over_empty_as_score_and_reward(name, texts):
    gold, near, other = texts
    references = [[gold]] * 3 + [[other]]
    exact, partial, empty, _ = seqcritic.score([gold, near, "", other], references, name).per_item[
        name
    ]
    assert exact > partial > 10 > empty == 0
    examples = [example(0, references=[gold]), example(1, references=[other])]
    outputs = [Output(gold, True), Output(gold, False), Output(near, False)]
    ended, cut_off, partial = MetricReward(examples, {name: 1.0})(outputs, [examples[0]] * 3)
    assert ended > cut_off > partial > 0


@pytest.mark.parametrize("family", ["CLIP", "Siglip"])
def test_image_text_is_the_models_own_cosine(tmp_path, cli, family):
    words = ["<pad>", "<unk>", "a", "red", "blue", "square", "<end>"]
    core = Tokenizer(models.WordLevel({w: i for i, w in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>")
    text = {**SMALL, "vocab_size": 7, "max_position_embeddings": 6, "eos_token_id": 6}
    sizes = {"vision_config": VISION, "text_config": text, "projection_dim": 4}
    config = getattr(transformers, f"{family}Config")(**sizes)
    torch.manual_seed(1)
    model = getattr(transformers, f"{family}Model")(config).eval()
    processor = transformers.SiglipImageProcessorPil(**SQUARE)
    for part in (model, tokenizer, processor):
        part.save_pretrained(tmp_path / "model")

    rows, expected = [], []
    for colour in ("red", "blue", "white", "black"):
        for caption in ("a red square <end>", "blue <end>", "a <end>", ""):
            name = f"{len(rows)}.png"
            (image := Image.new("RGB", (32, 32), colour)).save(tmp_path / name)
            rows.append({"image_id": name, "caption": caption})
            ids = tokenizer([caption or "<end>"], padding="max_length", max_length=6).input_ids
            found = model(input_ids=torch.tensor(ids), **processor(image, return_tensors="pt"))
            expected.append(
                100 * max((found.image_embeds @ found.text_embeds.T).item(), 0) * bool(caption)
            )
    assert max(expected) > 10
    (tmp_path / "x.json").write_text(json.dumps(rows))
    line = ["score", tmp_path / "x.json", "--metrics", "image-text", "--images", tmp_path]
    line += ["--image-text-model", tmp_path / "model", "--per-item", tmp_path / "each.jsonl"]
    assert cli(*line)[0] == 0
    each = [json.loads(row)["image-text"] for row in (tmp_path / "each.jsonl").open()]
    np.testing.assert_allclose(each, expected, atol=2)  # The CPU may use bf16.
