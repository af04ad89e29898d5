import json

import pytest

import seqcritic

OUTPUTS = ["A dog runs.", "", "two cats sleep on a bed"]
REFERENCES = [["a dog runs fast", "the dog is running"], ["a bird"], ["two cats on a bed"]]


@pytest.fixture
def coco(tmp_path):
    images = [{"id": 10 + i, "file_name": f"{10 + i:012}.jpg"} for i in range(3)]
    rows = [{"image_id": 10 + i, "caption": c} for i, refs in enumerate(REFERENCES) for c in refs]
    (tmp_path / "refs.json").write_text(json.dumps({"images": images, "annotations": rows}))
    return tmp_path / "refs.json"


def results(path, ids, outputs=OUTPUTS):
    rows = [{"image_id": i, "caption": text} for i, text in zip(ids, outputs, strict=True)]
    path.write_text(json.dumps(rows))
    return path


@pytest.mark.parametrize("spelling", ["{}", "{:04}", "{:012}.jpg", "val2017/{:012}.jpg"])
def test_ids_match_however_they_are_spelled(coco, tmp_path, spelling):
    file = results(tmp_path / "x.json", [spelling.format(i) for i in (12, 11, 10)], OUTPUTS[::-1])
    expected = seqcritic.score(OUTPUTS, REFERENCES).scores
    assert seqcritic.score(file, coco).scores == pytest.approx(expected)


def test_plain_lines_take_one_reference_from_each_file(cli, tmp_path):
    (tmp_path / "x.txt").write_text("\n".join(OUTPUTS).replace(" on ", "\u2028on\f"), "utf-8")
    (tmp_path / "1.txt").write_text("".join(refs[0] + "\n" for refs in REFERENCES))
    (tmp_path / "2.txt").write_bytes(b"the dog is running\r\n\r\n\r\n")
    refs = ["--refs", tmp_path / "1.txt", "--refs", tmp_path / "2.txt"]
    code, out, _ = cli("score", tmp_path / "x.txt", *refs, "--metrics", "cider-d,bleu", "--json")
    expected = seqcritic.score(OUTPUTS, REFERENCES, "cider-d,bleu").as_json()
    assert (code, json.loads(out)) == (0, expected)
    assert list(expected["scores"]) == ["cider-d", "bleu-1", "bleu-2", "bleu-3", "bleu-4"]


@pytest.mark.parametrize(
    ("ids", "message"),
    [([10, 11, 13], "1 output(s) have no references: 13"), ([10, 11, "011"], "exactly one")],
)
def test_misaligned_ids_are_errors(cli, coco, tmp_path, ids, message):
    code, out, err = cli("score", results(tmp_path / "x.json", ids), "--refs", coco)
    assert (code, out) == (2, "")
    assert message in err


def test_misaligned_lines_are_errors(cli, coco, tmp_path):
    (tmp_path / "x.txt").write_text("a\nb\nc\n")
    (tmp_path / "r.txt").write_text("a\nb\n")
    assert "has 3 lines and" in cli("score", tmp_path / "x.txt", "--refs", tmp_path / "r.txt")[2]
    assert "has no ids" in cli("score", tmp_path / "x.txt", "--refs", coco)[2]
