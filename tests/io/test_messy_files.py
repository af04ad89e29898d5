"""Each reader of tables, on each way that people save one."""

import csv
import json
import unicodedata

import numpy as np
import openpyxl
import pytest
from PIL import Image

import seqcritic
from reading import TEXT, align, load_corpus, load_dataset, load_unreferenced
from saving import save
from seqcritic.errors import InputError
from seqcritic.formats.inputs import read_photos
from seqcritic.formats.ratings import read_ratings
from seqcritic.io.images import PhotoFinder, open_photo
from seqcritic.io.text import CHUNK, TextFile

TEXTS = ["NA", "null", "007", "un café, noir; | fort", 'a "big" dog', "two\nlines", "1,5", "TRUE"]
NAMES = [f"{number}.jpg" for number in range(len(TEXTS))]
RATINGS = [1, 2.5, 5, 3, 4.5, 1.5, 2, 4]


def examples(dataset):
    return [example for split in dataset.splits.values() for example in split]


def keyed(path):
    path.write_text(json.dumps([{"image": name, "caption": "x"} for name in NAMES]))
    return path


def rated(path, encoding):
    return {r.name: r.ratings for r in read_ratings(path, True, None, encoding)[0]}


CAPTIONS = [["image", "caption"], *zip(NAMES, TEXTS, strict=True)]
# For each: its rows, how to read them, and what that must give.
READERS = {
    "captions": (
        CAPTIONS,
        lambda path, encoding: {
            e.source.name: e.references[0] for e in examples(load_dataset(path, encoding=encoding))
        },
        dict(CAPTIONS[1:]),
    ),
    "references": (
        CAPTIONS,
        lambda path, encoding: align(keyed(path.parent / "o.json"), [path], encoding).references,
        [[text] for text in TEXTS],
    ),
    "outputs": (
        CAPTIONS,
        lambda path, encoding: align(path, [], encoding).outputs,
        TEXTS,
    ),
    "ratings": (
        [["image", "caption", "rating"], *zip(NAMES, TEXTS, RATINGS, strict=True)],
        rated,
        {n: {t: (r - 1) / 4} for n, t, r in zip(NAMES, TEXTS, RATINGS, strict=True)},
    ),
    "pairs": (
        [["source", "target"], *zip(TEXTS, TEXTS[::-1], strict=True)],
        lambda path, encoding: {
            e.source: e.references[0] for e in examples(load_corpus(path, TEXT, encoding=encoding))
        },
        dict(zip(TEXTS, TEXTS[::-1], strict=True)),
    ),
    "prompts": (
        [["prompt", "topic"], *zip(TEXTS, NAMES, strict=True)],
        lambda path, encoding: {
            e.source: next(iter(e.columns.values()))
            for e in examples(load_unreferenced(path, TEXT, encoding=encoding))
        },
        dict(zip(TEXTS, NAMES, strict=True)),
    ),
}
SHAPES = {
    "plain": lambda rows: rows,
    "loud header": lambda rows: [[f" {name.upper()} " for name in rows[0]], *rows[1:]],
    "reversed": lambda rows: [row[::-1] for row in rows],
    "title": lambda rows: [["Data, as of May"], [], *rows],
    "empty rows": lambda rows: [row for own in rows for row in (own, [], [""] * len(own))],
    "index and spare column": lambda rows: [[n or "", *row, ""] for n, row in enumerate(rows)],
    "decimal commas": lambda rows: [
        [str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row]
        for row in rows
    ],
}
SAVES = {
    "a.csv": {},
    "A.CSV": {"delimiter": ";", "encoding": "utf-8-sig"},
    "a.tsv": {"delimiter": "\t", "lineterminator": "\n"},
    "a.txt": {"delimiter": "\t", "encoding": "utf-16"},
    "bars.csv": {"delimiter": "|", "quoting": csv.QUOTE_ALL},
    "western.csv": {"encoding": "windows-1252"},
    "chinese.csv": {"encoding": "gb18030"},
    "a.csv.gz": {},
    "a.XLSX": {},
}


@pytest.mark.parametrize("name", SAVES)
@pytest.mark.parametrize("reader", READERS)
def test_every_reader_gives_the_clean_files_result(reader, name, tmp_path):
    (rows, read, expected), encoding = READERS[reader], "utf-8"
    for photo in NAMES:
        (tmp_path / photo).write_text(photo)
    for shape in SHAPES.values():
        path = save(tmp_path / name, shape(rows), **SAVES[name])
        if name in ("western.csv", "chinese.csv"):
            encoding = SAVES[name]["encoding"]
            with pytest.raises(InputError, match=rf"{name}:\d+: this is not utf-8 .*--encoding"):
                read(path, "utf-8")
        assert read(path, encoding) == expected


def test_a_workbook_reads_as_it_shows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["imageId", "Caption"], [42.0, 7], [43, "a_x000D_b"]]:
        book.active.append(row)
    book.active["B2"].number_format = "000"
    book.save(path := tmp_path / "a.xlsx")
    found = align(path, [])
    assert (found.ids, found.outputs) == ([42, 43], ["007", "a\rb"])
    book.copy_worksheet(book.active)
    book.save(path)
    with pytest.raises(InputError, match="any of the sheets"):
        align(path, [])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        align(path, [])
    with pytest.raises(InputError, match=r"Save it as \.csv"):
        align(path.rename(tmp_path / "a.xls"), [])


def test_jsonl_in_a_json_file_and_half_a_character(tmp_path):
    (path := tmp_path / "a.json").write_text('{"id": 1, "text": "a"}\n{"id": "2.0", "text": "b"}\n')
    assert (align(path, []).ids, align(path, []).outputs) == ([1, 2], ["a", "b"])
    path.write_text('[{"id": 1, "text": "a \\ud83d"}]')
    with pytest.raises(InputError, match="half of a character"):
        align(path, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_survive_the_joints_between_chunks(encoding, tmp_path):
    width = 1 if encoding == "utf-8" else 2
    for shift in range(6):
        lines = ["a", "b" * (CHUNK // width - 4 - shift), "é\u2028\f中", "", "last"]
        (tmp_path / "a.txt").write_bytes("\r\n".join(lines).encode(encoding))
        assert TextFile(tmp_path / "a.txt").lines == lines


def test_photos_are_found_however_their_names_are_spelled(tmp_path):
    decomposed = unicodedata.normalize("NFD", "café 中.JPG")
    names = ["000000000042.jpg", decomposed, "a/x.png", "b/x.png", "7.jpg", "007.jpg", "._7.jpg"]
    for name in [*names, ".DS_Store", "__MACOSX/9.jpg"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    finder = PhotoFinder(tmp_path)
    typed = {
        "42": 0,
        "42.jpg": 0,
        "café 中.jpg": 1,
        "a\\x.png": 2,
        "photos/b/x.png": 3,
        "7": 4,
        "007": 5,
    }
    for name, number in typed.items():
        assert finder.find(name, "here").samefile(tmp_path / names[number])
    assert [finder.find(name, "here") for name in ("c/x.png", "42.png", "9", "y" * 999)] == [
        None
    ] * 4
    for name in ("07", "x.png"):
        with pytest.raises(InputError, match="could be any of"):
            finder.find(name, "here")
    assert len(read_photos([tmp_path], None)) == 6

    # 042's photo is missing, and 42's must not stand in for it.
    save(tmp_path / "a.csv", [["image", "caption"], ["42", "a cat"], ["042", "a dog"]])
    with pytest.raises(InputError, match="both match"):
        load_dataset(tmp_path / "a.csv")


PHOTOS = {
    "grey.jpg": lambda: Image.new("L", (9, 9), 128),
    "cmyk.jpg": lambda: Image.new("CMYK", (9, 9), (127, 127, 127, 0)),
    "palette.gif": lambda: Image.new("L", (9, 9), 128).convert("P"),
    "half clear.png": lambda: Image.new("RGBA", (9, 9), (0, 0, 0, 127)),
    "grey and clear.png": lambda: Image.new("LA", (9, 9), (0, 127)),
    "16-bit.png": lambda: Image.fromarray(np.full((9, 9), 2**15, np.uint16)),
    "16-bit.tif": lambda: Image.fromarray(np.full((9, 9), 2**15, ">u2")),
    "32-bit.tif": lambda: Image.fromarray(np.full((9, 9), 128, np.int32)),
    "float.tif": lambda: Image.fromarray(np.full((9, 9), 0.5, np.float32)),
    "照片 1.WEBP": lambda: Image.new("RGB", (9, 9), (128,) * 3),
    "thread.png": lambda: Image.new("L", (1, 60_000), 128),
    "dot.bmp": lambda: Image.new("L", (1, 1), 128),
    "phone.jpg": lambda: Image.new("L", (4000, 3000), 128),
}


def test_every_kind_of_photo_is_the_grey_that_a_viewer_shows(run, tmp_path):
    for name, make in PHOTOS.items():
        make().save(tmp_path / name)
        photo = open_photo(tmp_path / name, 640)
        assert (photo.mode, max(photo.size) <= 1000) == ("RGB", True), name
        assert abs(np.asarray(photo, int) - 128).max() <= 1, name
    captions = seqcritic.generate(run, tmp_path)
    assert captions == captions[:1] * len(PHOTOS)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(InputError, match=r"a\.heic: not a picture of a kind that is read"):
        seqcritic.generate(run, tmp_path)
