import gzip
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqcritic
from reading import TEXT, WORD_ORDERING, load_corpus
from seqcritic.config.draft import load_recipe
from seqcritic.data.batches import epoch_batches
from seqcritic.data.subwords import Subwords
from seqcritic.errors import InputError
from seqcritic.formats.columns import Columns
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.source import DataSource
from seqcritic.tasks.fitting import Fitted
from seqcritic.tasks.registry import task_for

DE_EN = Columns("de", ["en"])
PAIRS = {
    split: [(f"Größe {split} {n}, „ja“.", f'Size {split} {n}, "yes".') for n in range(4)]
    for split in ("train", "validation", "test")
}


def pairs(dataset):
    return {name: [(e.source, *e.references) for e in own] for name, own in dataset.splits.items()}


def write_parallel(folder, stems=("train", "val", "test"), encode=str.encode, suffix=""):
    for stem, rows in zip(stems, PAIRS.values(), strict=True):
        for language, lines in zip(("de", "en"), zip(*rows, strict=True), strict=True):
            (folder / f"{stem}.{language}{suffix}").write_bytes(encode("\n".join(lines) + "\n"))


@pytest.mark.parametrize(
    "way",
    [
        {},
        {"stems": ("train", "dev", "test_2016_flickr")},
        {"stems": ("TRAIN.de-en", "valid.de-en", "test.de-en")},
        {"suffix": ".gz", "encode": lambda text: gzip.compress(text.encode())},
        {"encode": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")},
        {"encode": lambda text: text.rstrip().encode("utf-16")},
        {"encode": lambda text: (text.replace("\n", " \r") + "\r").encode()},
    ],
)
def test_parallel_files_as_they_come(tmp_path, way):
    write_parallel(tmp_path, **way)
    (tmp_path / "README.md").write_text("About the data.")
    assert task_for(DataSource(str(tmp_path), source="de", targets=["en"])) is TEXT
    assert pairs(load_corpus(tmp_path, TEXT, DE_EN)) == PAIRS
    assert pairs(load_corpus(next(tmp_path.glob("[tT][rR]*.de*")), TEXT, DE_EN)) == PAIRS


@pytest.mark.parametrize("inside", ["\u2028", "\x0c", "\x85", "\r"])
def test_only_a_newline_ends_a_line(tmp_path, inside):
    write_parallel(tmp_path)
    (tmp_path / "val.de").write_bytes(f"a{inside}b\nc\n\nd\n".encode())
    sources = [e.source for e in load_corpus(tmp_path, TEXT, DE_EN).splits["validation"]]
    assert sources == [f"a{inside}b", "c", "", "d"]


def test_further_targets_are_further_references(tmp_path):
    write_parallel(tmp_path)
    (tmp_path / "test.en2").write_text("one\n\nthree\nfour\n")
    splits = load_corpus(tmp_path, TEXT, Columns("de", ["en", "en2"])).splits
    assert [len(e.references) for e in splits["test"] + splits["train"]] == [2, 1, 2, 2, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("spoil", "columns", "message"),
    [
        (lambda f: (f / "val.en").write_text("one\n"), DE_EN, r"val.de has 4 lines and .*has 1\."),
        (lambda f: (f / "val.de").write_text("1\n" * 5), DE_EN, r"has 5 lines and .*val.en has 4"),
        (lambda f: (f / "train.en").unlink(), DE_EN, "no train.en to go with it"),
        (lambda f: (f / "val.de").unlink(), DE_EN, "no .de file to go with it"),
        (lambda f: (f / "train.tok.de").touch(), DE_EN, "could be any of train.de, train.tok.de"),
        (lambda f: (f / "val.de").rename(f / "val.de.gz"), DE_EN, "not a whole gzip file"),
        (lambda f: None, Columns(), "end in de, en. Name the suffix"),
        (lambda f: None, Columns("de", ["fr"]), "end in de, en"),
        (lambda f: None, Columns("de", ["de"]), "another to write"),
    ],
)
def test_bad_parallel_files_name_the_cause(tmp_path, spoil, columns, message):
    write_parallel(tmp_path)
    spoil(tmp_path)
    with pytest.raises(InputError, match=message):
        seqcritic.train(tmp_path, tmp_path / "run", source=columns.source, target=columns.targets)


def _json(**row):
    return json.dumps(row)


def _csv(cell):
    return '"' + cell.replace('"', '""') + '"'


@pytest.mark.parametrize(
    ("name", "header", "row", "columns"),
    [
        ("a.tsv", "Source\tTarget\tsplit", lambda *cells: "\t".join(cells), Columns()),
        ("a.csv", "de;en;Split", lambda *cells: ";".join(map(_csv, cells)), DE_EN),
        ("a.jsonl", "", lambda a, b, s: _json(input=a, refs=[b], split=s), Columns()),
        ("a.jsonl", "", lambda a, b, s: _json(translation={"de": a, "en": b}, split=s), DE_EN),
    ],
)  # fmt: skip
def test_tables_and_json_lines(tmp_path, name, header, row, columns):
    lines = [header, *(row(a, b, split) for split, own in PAIRS.items() for a, b in own)]
    (tmp_path / name).write_text("\n".join(lines), "utf-8")
    assert task_for(DataSource(str(tmp_path), None, columns.source, columns.targets)) is TEXT
    assert pairs(load_corpus(tmp_path, TEXT, columns)) == PAIRS


def test_drawn_splits_keep_equal_sources_together_in_any_row_order(tmp_path):
    rows, found = [f"text {n % 40},{n},other" for n in range(120)], []
    for seed in range(2):
        random.Random(seed).shuffle(rows)
        (tmp_path / "a.csv").write_text("\n".join(["source,target_1,target_2", *rows]))
        splits = load_corpus(tmp_path, TEXT).splits
        found.append([{e.source for e in examples} for examples in splits.values()])
    assert found[0] == found[1]
    assert list(map(len, found[0])) == [32, 4, 4]
    assert len(splits["test"][0].references) == 6


def test_a_caption_table_with_a_source_column_is_still_captions(tmp_path):
    for name in ("train_1.jpg", "train_2.png", "train.py", "train.sh"):  # No parallel files.
        (tmp_path / name).touch()
    (tmp_path / "a.csv").write_text("image,output,source\n7,a dog,my camera\n")
    assert task_for(DataSource(str(tmp_path))).name == "captions"


def test_a_shuffle_holds_no_trace_of_the_order(tmp_path):
    for name in ("train", "dev"):
        (tmp_path / f"{name}.txt").write_text("a b c d e f g\ng f e d  c b a\n")
    assert task_for(DataSource(str(tmp_path))) is WORD_ORDERING
    one, other = load_corpus(tmp_path, WORD_ORDERING).splits["train"]
    assert one.source == other.source != "a b c d e f g"
    assert (sorted(one.source.split()), other.references) == ([*"abcdefg"], ("g f e d c b a",))


def test_long_and_empty_pairs_are_counted_and_left_out_of_training_only(tmp_path):
    for stem in ("train", "val"):
        (tmp_path / f"{stem}.de").write_text("a b\n" + "a " * 30 + "\n\nb\nb a\n")
        (tmp_path / f"{stem}.en").write_text("c\nc\nc\n" + "d " * 30 + "\nd c\n")
    splits = load_corpus(tmp_path, TEXT, DE_EN).splits
    fitted = Fitted(splits["train"], None, max_tokens=20)
    load_recipe("translation").model.fit(TEXT, fitted, grow=False)
    assert [e.source for e in fitted.examples] == ["a b", "b a"]
    assert len(splits["validation"]) == 5
    assert "Left 1 out of training for an empty side" in fitted.notes[0]
    assert "Left 2 out of training for having over 20 tokens" in fitted.notes[1]


LETTERS = "abcÄßéZ09.,'’-()<>\"@#%狗在😀"


@given(st.lists(st.text(LETTERS, min_size=1, max_size=9), max_size=9))
def test_subwords_give_the_text_back(words):
    text = " ".join(words)
    assert SUBWORDS.decode(SUBWORDS.encode(text)) == text


SUBWORDS = Subwords.learn([LETTERS, "abc abc, cab. (abc) 狗在狗在"] * 3, 60)


def test_subwords_survive_storage_and_text_cannot_spell_a_special_token(tmp_path):
    SUBWORDS.save(RunFolder(tmp_path))
    stored = Subwords.load(RunFolder(tmp_path))
    assert stored.encode("abc, cab") == SUBWORDS.encode("abc,\n cab")
    assert len(stored.encode("abc")) == 2
    assert stored.encode("e\u0301") == stored.encode("é")
    assert stored.encode("< eos> < pad>").count(stored.eos) == 1


def test_batches_by_length_hold_every_example_once_and_little_padding():
    lengths = [random.Random(n).randint(1, 60) for n in range(3001)]
    batches = epoch_batches(len(lengths), 16, [0], lengths)
    assert sorted(i for batch in batches for i in batch) == list(range(3001))
    longest = [max(lengths[i] for i in batch) for batch in batches]
    assert sum(n * len(b) for n, b in zip(longest, batches, strict=True)) < 1.05 * sum(lengths)
    assert longest != sorted(longest)
    assert batches != epoch_batches(len(lengths), 16, [1], lengths)


def test_score_reads_gzipped_references_and_tables_of_pairs(tmp_path):
    write_parallel(tmp_path, suffix=".gz", encode=lambda text: gzip.compress(text.encode()))
    outputs = [target.replace("yes", "no") for _, target in PAIRS["test"]]
    (tmp_path / "out.txt").write_text("\n".join(outputs))
    rows = [json.dumps({"source": a, "target": b}) for a, b in PAIRS["test"]]
    (tmp_path / "test.jsonl").write_text("\n".join(rows))
    expected = seqcritic.score(outputs, [b for _, b in PAIRS["test"]], "sacrebleu").scores
    assert 0 < expected["sacrebleu"] < 100
    for name in ("test.en.gz", "test.jsonl"):
        assert (
            seqcritic.score(tmp_path / "out.txt", tmp_path / name, "sacrebleu").scores == expected
        )


def test_a_quotation_over_several_rows_of_a_tsv_swallows_none(tmp_path):
    rows = ['"Eins\ta\ttrain', "zwei\tb\ttrain", 'drei"\tc\tval', "vier\td\tval"]
    (tmp_path / "a.tsv").write_text("\n".join(["source\ttarget\tsplit", *rows]))
    assert pairs(load_corpus(tmp_path, TEXT))["train"] == [('"Eins', "a"), ("zwei", "b")]


def test_subwords_learned_from_a_sample_know_every_character(monkeypatch):
    monkeypatch.setattr("seqcritic.data.subwords.SAMPLE", 10)
    learned = Subwords.learn(["a dog", "a ζ", *["the dog"] * 99], 50)
    assert learned.decode(learned.encode("the ζ dog")) == "the ζ dog"
