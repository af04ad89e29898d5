"""`score` on other people's tables: which columns, which rows, and what is asked."""

import json
import shlex
from pathlib import Path

import pytest
import sacrebleu

import seqcritic
from seqcritic.errors import InputError
from tables import GOLD, NAMES, PAIRS, SOURCES, repeated, table, write

OUTPUTS = [f"A {c} {t} is on the shelf." for c, t in PAIRS]
EXPECTED = sacrebleu.corpus_bleu(OUTPUTS, list(zip(*GOLD, strict=True))).score


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("out.txt", OUTPUTS)
    write("out.json", [{"image_id": n, "caption": text} for n, text in enumerate(OUTPUTS)])
    write("refs.json", dict(zip(NAMES, GOLD, strict=True)))


@pytest.fixture
def score(cli):
    """Gives the score, or None if it was refused, and the messages."""

    def call(outputs, refs, *options):
        line = ["score", outputs, "--refs", refs, "--metrics", "sacrebleu", "--json", *options]
        code, shown, message = cli(*line)
        return None if code else pytest.approx(json.loads(shown)["scores"]["sacrebleu"]), message

    return call


def advice(message, option):
    """The option and its value, as the message spells them."""
    return shlex.split(message[message.index(option) :].strip().rstrip("."))[:2]


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("gold", ["reference", "caption"])
@pytest.mark.parametrize("backwards", [False, True])
def test_a_reference_column_is_never_scored_as_the_output(score, suffix, gold, backwards):
    columns = [("image", NAMES), (gold, [own[0] for own in GOLD]), ("prediction", OUTPUTS)]
    name = write(f"results{suffix}", table(**dict(columns[::-1] if backwards else columns)))
    found, said = score(name, "refs.json")
    assert (found, "outputs from prediction" in said) == (EXPECTED, True)
    alone = sacrebleu.corpus_bleu(OUTPUTS, [columns[1][1]]).score
    assert score(name, name)[0] == alone


@pytest.mark.parametrize(
    ("one", "other"), [("output", "prediction"), ("caption", "blip_pred"), ("output_1", "output_2")]
)
def test_two_columns_of_outputs_are_a_question(score, one, other):
    name = write("a.csv", table(image=NAMES, **{one: ["x"] * 12, other: OUTPUTS}))
    found, said = score(name, "refs.json")
    assert (found, f"any of {one}, {other}" in said, "--output" in said) == (None, True, True)
    assert score(name, "refs.json", "--output", other)[0] == EXPECTED


def test_two_columns_of_references_or_of_inputs_are_a_question(score):
    write("a.jsonl", table(image=NAMES, caption=GOLD, description=["x"] * 12))
    assert (
        score("out.json", "a.jsonl", *advice(score("out.json", "a.jsonl")[1], "--target"))[0]
        == EXPECTED
    )
    write("b.jsonl", table(source=SOURCES, prompt=["Say it."] * 12, target=GOLD))
    assert (
        score("out.txt", "b.jsonl", *advice(score("out.txt", "b.jsonl")[1], "--source"))[0]
        == EXPECTED
    )


REFERENCES = {
    "rows.csv": lambda: repeated(),
    "rows.parquet": lambda: repeated(),
    "lists.jsonl": lambda: table(mr=SOURCES, ref=GOLD),
    "lists.parquet": lambda: table(mr=SOURCES, ref=GOLD),
    "python lists.csv": lambda: table(mr=SOURCES, ref=list(map(repr, GOLD))),
    "json lists.tsv": lambda: table(mr=SOURCES, ref=list(map(json.dumps, GOLD))),
    "numpy lists.csv": lambda: table(mr=SOURCES, ref=[f"[{a!r}\n {b!r}]" for a, b in GOLD]),
    "numbered.csv": lambda: table(mr=SOURCES, ref1=[g[0] for g in GOLD], ref2=[g[1] for g in GOLD]),
    "under a key.json": lambda: {"version": 2, "data": repeated(), "authors": [{"name": "A"}]},
    "splits.json": lambda: {"train": repeated()[:5], "test": repeated()},
    "by id.json": lambda: {f"q{n}": row for n, row in enumerate(repeated())},
    "columns.json": lambda: {"mr": SOURCES, "ref": GOLD},
    "spacing.csv": lambda: [
        row | {"mr": row["mr"].replace(" ", " \u00a0" if n > 11 else " ")}
        for n, row in enumerate(repeated())
    ],
}
SYSTEMS = {
    "out.txt": lambda: OUTPUTS,
    "each row.txt": lambda: OUTPUTS * 2,
    "shuffled.tsv": lambda: table(MR=SOURCES, output=OUTPUTS)[::-1],
    "sources.jsonl": lambda: table(id=range(7, 19), source=SOURCES, output=OUTPUTS)[::-1],
    "texts.json": lambda: OUTPUTS,
    "alone.csv": lambda: table(prediction=OUTPUTS),
}


@pytest.mark.parametrize("refs", REFERENCES)
def test_rows_with_one_source_are_one_item_in_every_layout(score, refs):
    write(refs, REFERENCES[refs]())
    for name, rows in SYSTEMS.items():
        if name != "each row.txt" or refs.startswith(("rows", "under", "spacing")):
            found, said = score(write(name, rows()), refs, "--source", "mr", "--target", "ref")
            assert found == EXPECTED, (name, said)


def test_rows_can_be_kept_apart_and_outputs_that_disagree_are_refused(score):
    write("a.csv", repeated("source"))
    outputs = [*OUTPUTS, *OUTPUTS[::-1]]
    found, said = score(write("b.txt", outputs), "a.csv")
    assert (found, "b.txt:13" in said, "--separate-rows" in said) == (None, True, True)
    by_row = sacrebleu.corpus_bleu(outputs, [[row["ref"] for row in repeated()]]).score
    assert score("b.txt", "a.csv", "--separate-rows")[0] == by_row


def test_outputs_go_by_a_tables_own_ids_and_not_by_its_rows_numbers(score):
    write("a.jsonl", table(id=range(12), source=SOURCES, target=GOLD)[::-1])
    assert score(write("b.jsonl", table(id=range(12), output=OUTPUTS)), "a.jsonl")[0] == EXPECTED


def test_parallel_files_and_a_split_that_has_to_be_named(score):
    for split in ("train", "dev", "test"):
        write(f"data/{split}.mr", SOURCES * 2)
        write(f"data/{split}.en", [row["ref"] if split == "test" else "x y" for row in repeated()])
    line = ["out.txt", "data", "--source", "mr", "--target", "en"]
    assert "--split" in score(*line)[1]
    assert score(*line, "--split", "test")[0] == EXPECTED
    assert score("out.txt", "data/test.mr", *line[2:])[0] == EXPECTED


def test_other_ids_than_images_and_lists_under_several_keys(score):
    rows = [{"video_id": f"v{n}", "caption": text} for n, own in enumerate(GOLD) for text in own]
    write("a.json", {"videos": table(video_id=["v0"], split=["train"]), "sentences": rows})
    write("b.csv", table(video_id=[f"v{n}" for n in range(12)], guess=OUTPUTS))
    assert "--source and --target" in score("out.json", "a.json")[1]
    assert "--output" in score("b.csv", "a.json", "--source", "video_id")[1]
    options = ["--source", "video_id", "--output", "guess"]
    assert score("b.csv", "a.json", *options)[0] == EXPECTED
    write("a.json", {"sentences": rows, "drafts": [row | {"caption": "x"} for row in rows]})
    said = score("b.csv", "a.json", *options)[1]
    assert score("b.csv", "a.json", *options, *advice(said, "--target"))[0] == EXPECTED


def test_an_imgid_is_not_taken_for_a_file_name(score):
    def karpathy(splits):
        images = table(imgid=range(13), split=splits, sentences=[*GOLD, ["x"]])
        return {"images": [row | {"filename": f"{(row['imgid'] - 1) % 13}.tif"} for row in images]}

    found, said = score("out.json", write("a.json", karpathy(["test"] * 12 + ["train"])))
    assert (found, "matched by imgid" in said) == (EXPECTED, True)
    found, said = score("out.json", write("a.json", karpathy(["test"] * 13)))
    assert (found, "--source imgid or --source filename" in said) == (None, True)
    assert score("out.json", "a.json", "--source", "imgid")[0] == EXPECTED


def test_rejected_captions_are_no_references(score):
    rows = [{"image_id": n, "caption": text} for n, own in enumerate(GOLD) for text in own]
    rows += [{"image_id": n, "caption": OUTPUTS[n], "is_rejected": True} for n in range(12)]
    rows += [{"image_id": 12, "caption": "Too dark.", "is_precanned": True}]
    write("a.json", {"images": table(id=range(13)), "annotations": rows})
    write("b.json", table(image_id=range(13), caption=[*OUTPUTS, "Too dark."]))
    found, said = score("b.json", "a.json")
    assert (found, "left out 13 caption(s)" in said, "1 output(s)" in said) == (
        EXPECTED,
        True,
        True,
    )


def test_a_few_bad_rows_are_counted_and_many_are_refused(score):
    lines = [json.dumps(row) for row in table(image=NAMES, caption=[[*g, ""] for g in GOLD])]
    Path("a.jsonl").write_text(
        "\n".join([*lines[:3], '{"image": "x', '{"caption": "y"}', *lines[3:]])
    )
    found, said = score("out.json", "a.jsonl")
    assert (found, "2 bad row(s) of 14" in said, "a.jsonl:4:" in said) == (EXPECTED, True, True)
    assert "empty captions of 12 row(s)" in said
    Path("a.jsonl").write_text("\n".join([*lines, *["{"] * 6]))
    found, said = score("out.json", "a.jsonl")
    assert (found, "6 of 18 rows are bad" in said) == (None, True)
    write("b.jsonl", table(image=NAMES, caption=[None, *OUTPUTS[1:]]))  # Outputs are never dropped.
    assert "b.jsonl:1: the output is missing" in score("b.jsonl", "refs.json")[1]


def test_tags_ids_and_tabs_are_not_words(score):
    firsts = [own[0] for own in GOLD]
    alone = sacrebleu.corpus_bleu(OUTPUTS, [firsts]).score
    write("a.sgm", ["<refset>", *(f'<seg id="{n}">{t}</seg>' for n, t in enumerate(firsts))])
    assert "SGML" in score("out.txt", "a.sgm")[1]
    for gap in ("\t", " ", " ||| "):
        write("a.txt", [f"utt{n}{gap}{text}" for n, text in enumerate(firsts)])
        write("b.txt", [f"utt{n}{gap}{text}" for n, text in enumerate(OUTPUTS)][::-1])
        assert score("b.txt", "a.txt")[0] == alone
        assert score("out.txt", "a.txt")[0] is score("b.txt", write("c.txt", firsts))[0] is None
    whole = [Path(name).read_text().splitlines() for name in ("b.txt", "a.txt")]
    expected = sacrebleu.corpus_bleu(whole[0], [whole[1]]).score
    assert score("b.txt", "a.txt", "--target", "line", "--output", "line")[0] == expected
    assert "--target 1 --target 2" in score("out.txt", write("d.txt", map("\t".join, GOLD)))[1]
    assert score("out.txt", "d.txt", "--target", "1", "--target", "2")[0] == EXPECTED


def test_an_empty_reference_scores_as_sacrebleu_scores_it(score):
    firsts = ["" if n == 4 else own[0] for n, own in enumerate(GOLD)]
    found, said = score("out.txt", write("a.txt", firsts))
    assert (found, "empty reference" in said) == (
        sacrebleu.corpus_bleu(OUTPUTS, [firsts]).score,
        True,
    )


@pytest.mark.parametrize(
    ("outputs", "sign"),
    [
        ([text.replace("shelf", "sh@@ elf") for text in OUTPUTS], "hold @@"),
        ([text.replace(" ", " ▁") for text in OUTPUTS], "hold ▁"),
        ([f"<pad> {text}" for text in OUTPUTS], "hold <pad>"),
        ([own[1] for own in GOLD], "equal one of their references"),
        ([*OUTPUTS[1:], ""], "fits the next item"),
        (["", *OUTPUTS[:-1]], "fits the previous item"),
    ],
)
def test_suspect_outputs_get_a_note(outputs, sign):
    assert sign in " ".join(seqcritic.score(outputs, GOLD, "chrf").notes)
    assert seqcritic.score(OUTPUTS, GOLD, "chrf").notes == []


def test_one_tokenizer_for_the_whole_corpus(score):
    firsts, outputs = [own[0] for own in GOLD] + ["やかん"], [*OUTPUTS, "やかんだ"]
    write("a.txt", firsts), write("b.txt", outputs)
    assert score("b.txt", "a.txt")[0] == sacrebleu.corpus_bleu(outputs, [firsts]).score
    expected = sacrebleu.corpus_bleu(outputs, [firsts], tokenize="intl").score
    assert score("b.txt", "a.txt", "--tokenize", "intl")[0] == expected
    gold = ["赤色", *(f"赤色のやかんが棚の上に置いてある (Model {n}00)" for n in (3, 4))]
    written = [text.replace("棚の上", "門のそば") for text in gold]
    expected = sacrebleu.corpus_bleu(written, [gold], tokenize="char").score
    for step in (1, -1):
        found = seqcritic.score(written[::step], gold[::step], "sacrebleu").scores["sacrebleu"]
        assert found == pytest.approx(expected)
    with pytest.raises(InputError, match="Only sacrebleu reads"):
        seqcritic.score(OUTPUTS, GOLD, "chrf", tokenize="zh")


def test_one_files_encoding_never_garbles_another(score):
    outputs, gold = (
        [t.replace("shelf", "café") for t in own]
        for own in (OUTPUTS, next(zip(*GOLD, strict=True)))
    )
    write("a.txt", outputs), write("my refs.txt", gold, "cp1252")
    expected = sacrebleu.corpus_bleu(outputs, [gold]).score
    said = score("a.txt", "my refs.txt")[1]
    assert score("a.txt", "my refs.txt", *advice(said, "--encoding"))[0] == expected
    found, said = score("a.txt", "my refs.txt", "--encoding", "cp1252")
    assert found is None
    assert (
        score("a.txt", "my refs.txt", "--encoding", "cp1252", *advice(said, "--encoding"))[0]
        == expected
    )
    assert "is not read" in score("out.txt", "a.txt", "--encoding", "b.txt=cp1252")[1]


@pytest.mark.parametrize(
    ("name", "word"), [("cp949", "똠방"), ("cp932", "①棚"), ("latin-1", "café"), ("utf-8-sig", "é")]
)
def test_pythons_names_for_encodings(score, name, word):
    write("a.txt", [f"it is a {word} now"], name)
    write("b.json", [f"it is a {word} now"])
    assert score("b.json", "a.txt", "--encoding", name)[0] == 100


def test_lists_of_words_and_none_in_python():
    expected = seqcritic.score(OUTPUTS, GOLD).scores
    split = [[text.split() for text in own] for own in GOLD]
    assert seqcritic.score([text.split() for text in OUTPUTS], split).scores == expected
    with pytest.raises(InputError, match="could be one sentence's words"):
        seqcritic.score(OUTPUTS, [own[0] for own in split])
    assert seqcritic.score(
        ["yes", "two"], [["yes", "yes", "no"], ["2", "two", "two"]], "chrf"
    ).items
    for outputs, refs in [([None, "a"], ["a", "b"]), (["a", "b"], ["a", None])]:
        with pytest.raises(InputError, match=r"\[\d\] holds None"):
            seqcritic.score(outputs, refs)
