import json
import sys

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocotools.coco import COCO

import seqcritic
from seqcritic import coco
from seqcritic.metrics.meteor.language import english

# Case and punctuation count here, as they do in pycocoevalcap's scorers.
GTS = {7: ["A dog runs .", "the dog is running"], "b": ["two cats sleep"], 3: ["狗 在 草地 上"]}
RES = {7: ["a dog runs ."], "b": ["two cats"], 3: ["狗 在 草 上"]}
TEXTS = ["A dog runs.", "Two cats (asleep).", "A bird's nest."]


@pytest.mark.parametrize(
    ("ours", "theirs"), [(coco.Bleu(3), Bleu(3)), (coco.Cider(), Cider()), (coco.Rouge(), Rouge())]
)
def test_scorers_return_what_pycocoevalcaps_do(ours, theirs):
    assert ours.method() == theirs.method()
    for a, b in zip(ours.compute_score(GTS, RES), theirs.compute_score(GTS, RES), strict=True):
        assert isinstance(a, list) == isinstance(b, list)
        np.testing.assert_allclose(a, b, rtol=0, atol=1e-9)
    with pytest.raises(ValueError, match="unlike b"):
        ours.compute_score(GTS, {7: RES[7], 3: RES[3]})


def test_unsegmented_text_is_not_one_word():
    assert coco.Rouge().compute_score({1: ["一只狗在草地上"]}, {1: ["一只狗在沙滩上"]})[
        0
    ] == pytest.approx(5 / 7)


@pytest.fixture
def evaluation(tmp_path):
    rows = [{"id": i, "image_id": i, "caption": text} for i, text in enumerate(TEXTS)]
    data = {"info": {}, "images": [{"id": i} for i in range(3)], "annotations": rows}
    (tmp_path / "refs.json").write_text(json.dumps(data))
    references = COCO(tmp_path / "refs.json")
    outputs = references.loadRes([{"image_id": i, "caption": "A dog, cats"} for i in (0, 1)])
    evaluation = coco.COCOEvalCap(references, outputs)
    evaluation.params["image_id"] = outputs.getImgIds()
    return evaluation


def test_cocoevalcap_scores_the_chosen_images_and_names_what_it_lacks(evaluation, capsys):
    evaluation.evaluate()
    assert " ".join(evaluation.eval) == "Bleu_1 Bleu_2 Bleu_3 Bleu_4 METEOR ROUGE_L CIDEr"
    expected = seqcritic.score(["A dog, cats"] * 2, TEXTS[:2], "cider-d,bleu-1,meteor")
    assert evaluation.eval["METEOR"] == pytest.approx(expected.scores["meteor"] / 100)
    assert evaluation.eval["CIDEr"] == pytest.approx(expected.scores["cider-d"] / 100)
    assert evaluation.imgToEval[1]["Bleu_1"] == pytest.approx(expected.per_item["bleu-1"][1] / 100)
    assert [row["image_id"] for row in evaluation.evalImgs] == [0, 1]
    assert "lacks coco-caption's SPICE" in capsys.readouterr().err
    with pytest.raises(NotImplementedError, match="SPICE"):
        coco.Spice()


def test_without_the_extra_cocoevalcap_leaves_out_meteor(evaluation, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    english.cache_clear()
    evaluation.evaluate()
    assert " ".join(evaluation.eval) == "Bleu_1 Bleu_2 Bleu_3 Bleu_4 ROUGE_L CIDEr"
    assert "METEOR is left out" in capsys.readouterr().err
    with pytest.raises(ValueError, match=r"seqcritic\[meteor\]"):
        coco.Meteor()
