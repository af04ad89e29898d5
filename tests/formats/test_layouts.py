"""`train`, `generate` and `evaluate` on data sets as they are published."""

import re
import unicodedata
from pathlib import Path

import pytest

import seqcritic
from published import SMALL, every, photos, rows
from reading import TEXT, load_corpus, load_dataset, load_unreferenced
from seqcritic.errors import InputError
from seqcritic.formats.columns import Columns
from seqcritic.formats.ratings import read_ratings
from seqcritic.runs.folder import RunFolder
from tables import GOLD, NAMES, SOURCES, repeated, table, write

CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hund?"},
    {"role": "assistant", "content": "A dog."},
    {"role": "user", "content": "Katze?\n"},
]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_command_reads_what_train_read(e2e, cli):
    data, run = e2e
    stored = run.results()["cross-entropy"]["splits"]["test"]
    assert (stored["items"], "refs:2" in stored["signature"]) == (12, True)
    assert stored["scores"]["chrf"] > 5
    assert "Left out testset.csv" in run.manifest().notes[0]
    assert (
        cli("generate", run.path, data / "testset.csv", "--out", "a.csv", "--output", "x")[0] == 0
    )
    assert cli("generate", run.path, data, "--split", "test", "--out", "b.txt")[0] == 0
    kept = [run.outputs_file("cross-entropy", "test", suffix) for suffix in (".json", ".txt")]
    assert len(kept[1].read_text().splitlines()) == 24  # Row for row with the data.
    refs = {"refs": data / "testset_w_refs.csv", "source": "mr", "metrics": "sacrebleu,chrf"}
    for outputs, column in [("a.csv", "x"), ("b.txt", None), *((file, None) for file in kept)]:
        assert seqcritic.score(outputs, output=column, **refs).scores == stored["scores"]
    assert seqcritic.compare(*kept, **refs).scores["chrf"].difference == 0

    write("other.jsonl", [{"facts": row["mr"], "text": row["ref"]} for row in rows("c")])
    found = seqcritic.evaluate(run.path, data="other.jsonl", source="facts", target="text")
    assert (found.items, found.scores) == (12, stored["scores"])  # All of it, and no drawn part.
    assert seqcritic.evaluate(run.path, separate_rows=True).items == 24


def test_the_report_gives_each_split_its_own_signature(tmp_path):
    write("train.csv", rows("a")), write("dev.csv", rows("b")[:12]), write("test.csv", rows("c"))
    seqcritic.train("train.csv", "run", source="mr", tokenize="intl", overrides=SMALL)
    signatures = re.findall(
        r"refs:(\d)\|sacrebleu:(\w+)", Path("run/report.html").read_text("utf-8")
    )
    assert signatures == [("2", "intl"), ("1", "intl")]
    assert "sacrebleu:intl" in seqcritic.evaluate("run").signature
    assert "sacrebleu:char" in seqcritic.evaluate("run", tokenize="char").signature


def test_no_split_has_a_tokenizer_of_its_own():
    write("train.csv", rows("a"))
    write("dev.csv", table(mr=["x", "y"], ref=["棚の上に やかんが 置いて ある"] * 2))
    found = seqcritic.train(".", "run", source="mr", overrides=SMALL)["cross-entropy"]
    assert "sacrebleu:13a" in found["splits"]["validation"]["signature"]


def test_texts_that_a_model_reads_alike_share_a_split():
    forms = [
        str,
        str.upper,
        lambda t: t.replace(" ", "  "),
        lambda t: unicodedata.normalize("NFD", t),
    ]
    sources = [form(f"café number {n}") for n in range(60) for form in forms]
    write("a.jsonl", table(source=sources, target=["x"] * len(sources)))
    for separate_rows in (False, True):
        splits = load_corpus(Path("a.jsonl"), TEXT, separate_rows=separate_rows).splits.values()
        numbers = [{example.source.split()[-1] for example in split} for split in splits]
        assert (list(map(len, numbers)), len(set().union(*numbers))) == ([48, 6, 6], 60)


def test_given_splits_are_checked_as_a_model_reads_them():
    write("train.csv", repeated("source"))
    write(
        "dev.csv",
        [row | {"source": row["source"].replace(" ", "  ")} for row in repeated("source")],
    )
    seqcritic.train(".", "run", overrides=SMALL)
    assert "12 validation input(s) are also in train" in " ".join(RunFolder("run").manifest().notes)


def test_shards_and_a_test_split_without_references():
    own = repeated("source")
    write("data/train-00000-of-00002.parquet", own[:15])
    write("data/train-00001-of-00002.parquet", own[15:])
    write("data/validation-00000-of-00001.parquet", own[:3])
    write("data/test-00000-of-00001.parquet", [row | {"ref": None} for row in own])
    dataset = load_corpus(Path(), TEXT)
    assert [list(example.references) for example in dataset.splits["train"]] == GOLD
    assert (list(dataset.splits), "Left out the test split" in " ".join(dataset.notes)) == (
        ["train", "validation"],
        True,
    )
    for name in ("train.de", "train.en", "val.de", "val.en", "test.de"):
        write(f"plain/{name}", [f"id{n}\t{name} {text}" for n, text in enumerate(SOURCES)])
    dataset = load_corpus(Path("plain"), TEXT, Columns("de", ["en"]))
    assert "test.de: it has no references" in " ".join(dataset.notes)
    assert dataset.splits["train"][0].source == f"train.de {SOURCES[0]}"


def test_an_instruction_and_its_input_are_both_the_source():
    inputs = ["" if n % 2 else source for n, source in enumerate(SOURCES)]
    write(
        "a.json", table(instruction=[f"Say {n}." for n in range(12)], input=inputs, output=SOURCES)
    )
    found = {example.source for example in every(load_corpus(Path("a.json"), TEXT))}
    assert len(found) == 12
    assert {f"Say 0.\n\n{SOURCES[0]}", "Say 1."} <= found


@pytest.mark.parametrize("layout", ["messages", "prompt", "sharegpt", "csv"])
def test_chats_go_through_the_template(layout, pretrained):
    chats = [[*CHAT[:-1], {"role": "user", "content": f"Katze {n}?\n"}] for n in range(12)]
    answer = {"role": "assistant", "content": "The cat."}
    renamed = {"user": "human", "assistant": "gpt", "system": "system"}
    turns = [
        [{"from": renamed[t["role"]], "value": t["content"]} for t in [*c, answer]] for c in chats
    ]
    name = write(
        "a.csv" if layout == "csv" else "a.jsonl",
        {
            "messages": table(messages=[[*chat, answer] for chat in chats]),
            "prompt": table(prompt=chats, completion=[[answer]] * 12),
            "sharegpt": table(conversations=turns),
            "csv": table(prompt=list(map(repr, chats)), completion=["The cat."] * 12),
        }[layout],
    )
    first = min(every(load_corpus(Path(name), TEXT)), key=lambda example: example.id)
    own = seqcritic.pretrained(pretrained("llama"), "cpu").tokenizer
    expected = own.tokenizer.apply_chat_template(chats[0], add_generation_prompt=True)["input_ids"]
    assert (own.inputs([first])[0], first.references) == ([expected], ("The cat.",))
    for start in (None, pretrained("gpt2")):
        with pytest.raises(InputError, match="reads no chat template"):
            seqcritic.train(name, "run", start_from=start)


def test_a_lone_users_turn_is_its_text():
    write(
        "a.jsonl", table(prompt=[[{"role": "user", "content": s}] for s in SOURCES], answer=NAMES)
    )
    found = every(load_unreferenced(Path("a.jsonl"), TEXT))
    assert {e.source: e.columns["answer"] for e in found} == dict(zip(SOURCES, NAMES, strict=True))


def test_a_chat_about_a_photo_gives_the_prompt_and_the_reference(shapes, pretrained):
    def chats(questions):
        images = sorted(shapes.parent.glob("images/*"))[:12]
        turns = [
            [{"from": "human", "value": f"<image>\n{q}"}, {"from": "gpt", "value": own[0]}]
            for q, own in zip(questions, GOLD, strict=True)
        ]
        return write("a.json", table(image=list(map(str, images)), conversations=turns))

    options = {
        "recipe": "cross-entropy",
        "overrides": SMALL[2:],
        "start_from": pretrained("idefics3"),
    }
    seqcritic.train(chats(["Say it."] * 12), "run", **options)
    model = seqcritic.load("run")
    assert model.recipe.model.prompt == "Say it."
    assert {e.references for e in every(model.dataset())} == {(own[0],) for own in GOLD}
    with pytest.raises(InputError, match=r"asks something else.*--target conversations"):
        load_dataset(Path(chats(SOURCES)))
    assert len(every(load_dataset(Path("a.json"), columns=Columns(None, ["conversations"])))) == 12


def test_a_training_file_brings_its_validation_file():
    photos()
    for name, own in [("train", range(8)), ("val", range(8, 12)), ("val_tokenized", range(3))]:
        images = [{"id": n, "file_name": NAMES[n]} for n in own]
        annotations = [{"image_id": n, "caption": GOLD[n][0]} for n in own]
        write(f"v1.2_{name}.json", {"images": images, "annotations": annotations})
    write("v1.2_test.json", {"images": [{"id": 20, "file_name": "20.jpg"}]})
    dataset = load_dataset(Path("v1.2_train.json"))
    assert {name: len(own) for name, own in dataset.splits.items()} == {"train": 8, "validation": 4}
    assert "Left out v1.2_test.json" in " ".join(dataset.notes)


def test_two_photos_for_one_item_are_refused_as_that():
    write("a.json", {"train": table(image_path=[NAMES[:2]] * 12, report=SOURCES)})
    with pytest.raises(InputError, match=r"train\[0\]: image_path names 2 photos"):
        seqcritic.train("a.json", "run", source="image_path", target="report")


def test_a_row_that_lost_its_separator_is_left_out():
    photos()
    lines = [
        f"{name}| {n}| {text}"
        for name, own in zip(NAMES, GOLD, strict=True)
        for n, text in enumerate(own)
    ]
    lines[5] = lines[5].replace("1| ", "1   ")
    Path("results.csv").write_text("\n".join(["image_name| comment_number| comment", *lines]))
    dataset = load_dataset(Path())
    assert sum(len(example.references) for example in every(dataset)) == 23
    assert "results.csv:7" in " ".join(dataset.notes)


def test_a_captioner_takes_a_table_of_photos(run, shapes):
    names = ["images/0003.png", "images/0001.png"]
    write("a.csv", table(image_id=[30, 10, 30], file_name=[*names, names[0]], caption="abc"))
    rows = seqcritic.load(run).outputs("a.csv", images=shapes.parent).rows
    texts = seqcritic.generate(run, [shapes.parent / name for name in names])
    assert rows == table(image_id=[30, 10], caption=texts)


def test_two_columns_of_ratings_are_a_question():
    path = Path(
        write(
            "a.csv",
            table(
                image=NAMES[:2], reference="ab", prediction="cd", score=[1, 5], good=["yes", "no"]
            ),
        )
    )
    with pytest.raises(InputError, match=r"any of score, good.*--rating-column"):
        read_ratings(path, True)
    for column, expected in [("good", [1, 0]), ("score", [0, 1])]:
        rated, notes = read_ratings(path, True, column=column)
        assert [one.ratings for one in rated] == [{"c": expected[0]}, {"d": expected[1]}]
        assert f"ratings from {column}" in " ".join(notes)
