import csv
import json

import pytest

import seqcritic
from reading import load_dataset
from seqcritic import __version__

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
    (tmp_path / "2.txt").write_bytes(b"the dog is running\r\n\r\n\r\n \r\n")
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


def test_one_image_has_no_cider_until_frequencies_come_from_elsewhere(cli, coco, tmp_path):
    one = results(tmp_path / "x.json", [10], OUTPUTS[:1])
    code, out, err = cli("score", one, "--refs", coco)
    assert (code, out.split()[:2]) == (0, ["cider-d", "n/a"])
    assert "CIDEr-D is not defined" in err
    assert "cover 1 of the 3 items" in err
    assert json.loads(cli("score", one, "--refs", coco, "--json")[1])["scores"]["cider-d"] is None

    found = json.loads(cli("score", one, "--refs", coco, "--frequencies", coco, "--json")[1])
    within = seqcritic.score(OUTPUTS, REFERENCES).per_item["cider-d"][0]
    assert found["scores"]["cider-d"] == pytest.approx(within)
    assert found["signature"] == f"eos:no|idf:refs.json(3)|refs:2|tok:coco|version:{__version__}"


def test_a_run_lends_its_training_frequencies(run, shapes):
    references = [e.references for e in load_dataset(shapes).splits["train"]]
    outputs = [texts[0] for texts in references]
    alone = seqcritic.score(outputs[:1], references[:1], frequencies=run)
    within = seqcritic.score(outputs, references).per_item["cider-d"][0]
    assert alone.scores["cider-d"] == pytest.approx(within)


def test_per_item_csv_keeps_text_as_text_and_never_replaces_an_input(cli, coco, tmp_path):
    file = results(tmp_path / "x.jsonl", [10, 11, 12], ["=1+1", "", 'two "cats", ok'])
    file.write_text("\n".join(map(json.dumps, json.loads(file.read_text()))))
    assert cli("score", file, "--refs", coco, "--per-item", tmp_path / "each.csv")[0] == 0
    with (tmp_path / "each.csv").open(encoding="utf-8-sig", newline="") as table:
        rows = list(csv.DictReader(table))
    assert [row["caption"] for row in rows] == ["'=1+1", "", 'two "cats", ok']
    expected = seqcritic.score(file, coco).per_item["rouge-l"].tolist()
    assert [float(row["rouge-l"]) for row in rows] == expected
    assert "is an input" in cli("score", file, "--refs", coco, "--per-item", file)[2]
