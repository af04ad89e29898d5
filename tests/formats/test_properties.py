"""Whatever is written to a file, its reader gives back."""

import json

from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from fuzzing import fuzz
from reading import align
from saving import save
from seqcritic.formats.columns import Columns
from seqcritic.formats.conllu import Arc, conllu_text, read_conllu, tree_text
from seqcritic.formats.example import Example
from seqcritic.formats.pairs import read_pairs
from seqcritic.formats.parallel import read_parallel
from seqcritic.formats.ratings import read_ratings
from seqcritic.io.text import TextFile

LETTERS = "ab 0,;|\t\"'\n\\#é中\u2028\x85"
texts = st.lists(st.text(LETTERS, max_size=9).map(str.strip).filter(bool), min_size=1, max_size=5)
forms = st.sampled_from([",", ";", "\t", "|", ".xlsx", ".json", ".jsonl"])
quick = settings(max_examples=80)


def written(folder, form, header, rows):
    path = folder / f"a{form if '.' in form else '.csv'}"
    if form in "\t|":  # Where each line of a quoted cell could be a row, it is read as one.
        for row in (form.join(map(str, row)) for row in rows):
            lines = list(filter(None, row.split("\n")))
            assume("\n" not in row or not all(0 < n.count(form) < len(header) for n in lines))
    if "json" not in form:
        return save(path, [header, *rows], **({} if "." in form else {"delimiter": form}))
    objects = [json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) for row in rows]
    path.write_text("\n".join(objects) if form == ".jsonl" else f"[{','.join(objects)}]", "utf-8")
    return path


@quick
@example(["a|b\nc"], "|").via("a cell with both a line break and the separator")
@given(texts, forms)
def test_captions_pairs_and_ratings(tmp_path_factory, texts, form):
    folder, names = tmp_path_factory.getbasetemp(), [f"{n}.jpg" for n in range(len(texts))]
    rows = list(zip(names, texts, strict=True))
    assert align(written(folder, form, ["image", "caption"], rows), []).outputs == texts

    pairs = list(zip(texts, texts[::-1], strict=True))
    found = read_pairs(TextFile(written(folder, form, ["source", "target"], pairs)), Columns())
    assert [(pair.source, *pair.references) for pair in found[None]] == pairs

    path = written(folder, form, ["image", "caption", "rating"], [(*row, 4) for row in rows])
    assert [r.ratings for r in read_ratings(path, True, "1..5")[0]] == [{t: 0.75} for t in texts]


@quick
@given(texts, st.sampled_from(["\n", "\r\n"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_parallel_lines(tmp_path_factory, texts, end, encoding):
    (folder := tmp_path_factory.getbasetemp() / "parallel").mkdir(exist_ok=True)
    lines = [text.replace("\n", "\f") for text in texts]
    (folder / "a.de").write_bytes(end.join(lines).encode(encoding))
    (folder / "a.en").write_bytes("".join(line + "\n" for line in lines[::-1]).encode())
    (found,) = read_parallel(folder, Columns("de", ["en"]), "utf-8", []).values()
    assert [(e.source, *e.references) for e in found] == list(zip(lines, lines[::-1], strict=True))


@quick
@given(st.lists(st.tuples(st.text("a#/_-.1é", min_size=1), st.integers(0, 99)), min_size=1))
def test_trees(tmp_path_factory, words):
    tree = tree_text(Arc(word, head % n, "a:b") for n, (word, head) in enumerate(words, 1))
    sentence = Example(1, " ".join(word for word, _ in words))
    path = tmp_path_factory.getbasetemp() / "a.conllu"
    path.write_text(conllu_text([sentence], [tree]), "utf-8")
    assert [(e.source, *e.references) for e in read_conllu(TextFile(path))] == [
        (sentence.source, tree)
    ]


def test_mangled_files_are_read_or_refused_with_their_place(tmp_path):
    counts, crashes = fuzz(tmp_path, lambda files: files < 1000)
    assert not crashes
    assert min(counts["read"], counts["refused"]) > 500
