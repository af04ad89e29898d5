import csv
import json

import pytest

from reading import load_dataset
from seqcritic.errors import InputError
from seqcritic.formats.columns import Columns

NAMES = [f"{number:03}.jpg" for number in range(60)]
CAPTIONS = {name: (f'A café, "number" {name[:3]}', "NA") for name in NAMES}
SPLITS = {"train": NAMES[:40], "validation": NAMES[40:50], "test": NAMES[50:]}
SPLIT_OF = {name: split for split, names in SPLITS.items() for name in names}
PAIRS = [(name, text) for name in NAMES for text in CAPTIONS[name]]


def photos(folder, names=NAMES):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text(str(folder / name))


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((text if isinstance(text, str) else json.dumps(text)).encode(encoding))
    return path


def table(path, rows, encoding="utf-8", **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def jsonl(path, rows):
    return write(path, "".join(json.dumps(row) + "\n" for row in rows))


def names(dataset):
    return {split: [e.source.name for e in found] for split, found in dataset.splits.items()}


def captions(dataset):
    return {e.source.name: e.references for found in dataset.splits.values() for e in found}


@pytest.mark.parametrize("text_folder", [".", "Flickr8k_text"])
def test_flickr8k_uses_its_lists_and_reports_what_it_leaves_out(tmp_path, text_folder):
    photos(tmp_path / "Flicker8k_Dataset", [*NAMES, "spare.jpg"])
    rows = [*PAIRS, ("gone.jpg.1", "one"), ("gone.jpg.1", "two"), ("spare.jpg", "three")]
    text = tmp_path / text_folder
    token = write(text / "Flickr8k.token.txt", "".join(f"{n}#0\t{c}\n" for n, c in rows))
    table(text / "captions.txt", [("image", "caption"), *PAIRS])
    for word, split in zip(["train", "dev", "test"], SPLITS.values(), strict=True):
        write(text / f"Flickr_8k.{word}Images.txt", "\n".join(split))
    for data in (tmp_path, token):
        dataset = load_dataset(data)
        assert (names(dataset), captions(dataset)) == (SPLITS, CAPTIONS)
        notes = " ".join(dataset.notes)
        assert "2 caption(s) of 1 missing photo(s): gone.jpg.1" in notes
        assert "token.txt:121" in notes
        assert "1 photo(s) that are in no split list" in notes


@pytest.mark.parametrize("year", [2014, 2017])
def test_coco_uses_val_as_validation_and_keeps_its_ids(tmp_path, year):
    for word, split in [("train", SPLITS["train"]), ("val", SPLITS["validation"])]:
        photos(tmp_path / f"{word}{year}", split)
        write(tmp_path / "annotations" / f"instances_{word}{year}.json", {})
        images = [{"id": int(name[:3]), "file_name": name} for name in split]
        rows = [{"image_id": int(n[:3]), "caption": c + "\n"} for n, c in PAIRS if n in split]
        file = tmp_path / "annotations" / f"captions_{word}{year}.json"
        write(file, {"images": images, "annotations": rows})
    for data in (tmp_path, file.parent, file.with_name(f"captions_train{year}.json")):
        dataset = load_dataset(data)
        assert names(dataset) == {"train": SPLITS["train"], "validation": SPLITS["validation"]}
        assert captions(dataset) == {name: CAPTIONS[name] for name in NAMES[:50]}
        assert [e.id for e in dataset.splits["validation"]] == list(range(40, 50))


def test_karpathy_trains_on_restval(tmp_path):
    photos(tmp_path / "elsewhere" / "val2014")
    words = ["train"] * 20 + ["restval"] * 20 + ["val"] * 10 + ["test"] * 10
    images = [
        {
            "filepath": "val2014",
            "filename": name,
            "cocoid": 7 + number,
            "split": words[number],
            "sentences": [{"raw": text, "tokens": ["x"]} for text in CAPTIONS[name]],
        }
        for number, name in enumerate(NAMES)
    ]
    file = write(tmp_path / "splits" / "dataset_coco.json", {"images": images})
    dataset = load_dataset(file, tmp_path / "elsewhere")
    assert (names(dataset), captions(dataset)) == (SPLITS, CAPTIONS)
    assert dataset.splits["train"][0].id == 7


def test_hugging_face_folders_may_repeat_file_names(tmp_path):
    for split in SPLITS:
        photos(tmp_path / split, NAMES[:3])
        rows = [{"file_name": name, "text": split, "licence": 4} for name in NAMES[:3]]
        jsonl(tmp_path / split / "metadata.jsonl", rows)
    for split, examples in load_dataset(tmp_path).splits.items():
        assert [e.source for e in examples] == [tmp_path / split / name for name in NAMES[:3]]
        assert [e.id for e in examples] == [f"{split}/{name}" for name in NAMES[:3]]
        assert (examples[0].references, examples[0].columns) == ((split,), {"licence": 4})


HEADED = [("image", "caption"), *PAIRS]
WAYS = {
    "csv": lambda p: table(p / "a.csv", HEADED),
    "excel": lambda p: table(p / "a.CSV", [(" Image ", "CAPTION"), *PAIRS, ("", "")], "utf-8-sig"),
    "semicolons": lambda p: table(p / "a.csv", [("My photos",), (), *HEADED], delimiter=";"),
    "utf-16": lambda p: table(p / "a.txt", HEADED, "utf-16", delimiter="\t"),
    "bare tsv": lambda p: write(p / "a.tsv", "".join(f"{n}\t{c}\n" for n, c in PAIRS)),
    "numbered": lambda p: table(p / "a.txt", [(f"{n}#1", c) for n, c in PAIRS], delimiter="\t"),
    "spaced": lambda p: write(p / "a.txt", "".join(f"{n}#zhc#0 {c}\n" for n, c in PAIRS)),
    "bars": lambda p: write(p / "a.csv", "".join(f"{c}| {n}\n" for n, c in HEADED)),
    "wide": lambda p: table(
        p / "a.csv",
        [("file_name", "caption_1", "caption_2", "caption_3")] + [(n, *CAPTIONS[n]) for n in NAMES],
    ),
    "no extension": lambda p: table(p / "a.csv", [HEADED[0]] + [(n[:3], c) for n, c in PAIRS]),
    "jsonl": lambda p: jsonl(p / "a.jsonl", [{"image": n, "caption": c} for n, c in PAIRS]),
    "lists": lambda p: write(p / "a.json", [{"image": n, "captions": CAPTIONS[n]} for n in NAMES]),
    "mapping": lambda p: write(p / "a.json", CAPTIONS),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_save_a_table_gives_the_same_captions(tmp_path, way):
    photos(tmp_path / "images")
    WAYS[way](tmp_path)
    dataset = load_dataset(tmp_path)
    assert captions(dataset) == CAPTIONS
    assert [len(split) for split in dataset.splits.values()] == [48, 6, 6]
    assert "split by image, at random with seed 0" in " ".join(dataset.notes)


def test_a_drawn_split_depends_on_the_seed_and_not_on_row_order(tmp_path):
    photos(tmp_path)
    forward = table(tmp_path / "a.csv", HEADED)
    backward = table(tmp_path / "b.csv", [HEADED[0], *PAIRS[::-1]])
    test = names(load_dataset(forward))["test"]
    assert names(load_dataset(backward))["test"] == test[::-1]
    assert names(load_dataset(forward, split_seed=1))["test"] != test


def test_splits_come_from_a_column_or_from_file_names(tmp_path):
    photos(tmp_path)
    for split, members in SPLITS.items():
        table(tmp_path / f"{split}.csv", [HEADED[0], *(p for p in PAIRS if p[0] in members)])
    assert names(load_dataset(tmp_path)) == SPLITS
    file = table(
        tmp_path / "x.csv", [("pic", "en", "Split"), *((*p, SPLIT_OF[p[0]]) for p in PAIRS)]
    )
    assert names(load_dataset(file, columns=Columns("pic", ["en"]))) == SPLITS


def test_validation_is_drawn_from_train_and_never_from_test(tmp_path):
    photos(tmp_path)
    rows = [(*pair, "test" if pair[0] in SPLITS["test"] else "train") for pair in PAIRS]
    found = names(load_dataset(table(tmp_path / "a.csv", [("image", "text", "split"), *rows])))
    assert found["test"] == SPLITS["test"]
    assert sorted(found["train"] + found["validation"]) == NAMES[:50]


def test_an_old_encoding_is_refused_until_it_is_named(tmp_path):
    photos(tmp_path)
    file = table(tmp_path / "a.csv", HEADED, "cp1252")
    with pytest.raises(InputError, match=r"a\.csv:2: this is not utf-8.*--encoding"):
        load_dataset(file)
    assert captions(load_dataset(file, encoding="windows-1252")) == CAPTIONS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "image,caption\n000.jpg,a dog, running\n", r"a\.csv:2: .*3 fields.*quotes"),
        ("a.csv", "image,caption\n000.jpg,ok\n001.jpg\n", r"a\.csv:3: the caption is empty"),
        ("a.csv", 'image,caption\n000.jpg,"open\n001.jpg,b\n', r"a\.csv:2: malformed.*Close"),
        ("a.csv", 'image,caption\n000.jpg,"open\n001.jpg,12"\n', r"a\.csv:2: .*later rows"),
        ("a.csv", "picture_url,words\nx,y\n", r"a\.csv:1: .*found picture_url, words.*--target"),
        ("a.csv", "image,caption\n", "holds no captions"),
        ("a.csv", "image,caption,split\n000.jpg,a,trian\n", r"a\.csv:2: unknown split 'trian'"),
        ("a.csv", "image,text,split\n000.jpg,a,test\n000.jpg,b,val\n", r"a\.csv:3: .*one split"),
        ("a.csv", "image,caption\nnone.jpg,a\n000.jpg,b\n", r"1 of 2 .*\n.*none.jpg.*a\.csv:2"),
        ("a.csv", "image,caption\n000.jpg,a\n", "Add images"),
        ("a.csv", "image,caption\n000.jpg," + "a" * 30_000, r"a\.csv:2: .*past the limit"),
        ("a.jsonl", '{"image": "000.jpg", "text": "a"}\n{"image"\n', r"a\.jsonl:2: not valid JSON"),
        ("a.jsonl", '{"image": "000.jpg", "text": null}\n', r"a\.jsonl: holds no captions"),
        ("a.json", '{"annotations": [{"caption": "a"}]}', r"annotations\[0\]: 'image_id' is miss"),
        ("a.txt", "000.jpg#0 a dog\nstray\n", r"a\.txt:2: expected image#number"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_place_and_the_cause(tmp_path, name, text, message):
    photos(tmp_path)
    with pytest.raises(InputError, match=message):
        load_dataset(write(tmp_path / name, text))


def test_a_name_that_two_different_photos_share_is_refused(tmp_path):
    photos(tmp_path / "small")
    photos(tmp_path / "large")
    with pytest.raises(InputError, match=r"a\.csv:2: 000\.jpg could be any of"):
        load_dataset(table(tmp_path / "a.csv", HEADED))
