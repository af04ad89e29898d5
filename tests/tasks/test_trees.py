"""CoNLL-U, arc-standard actions, and the constraints of word ordering and parsing."""

import itertools
from collections import Counter

import pytest

import seqcritic
from seqcritic.data.transitions import Transitions, actions_of
from seqcritic.data.words import WordBag
from seqcritic.errors import InputError
from seqcritic.formats.conllu import Arc, conllu_text, read_conllu, tree_of, tree_text
from seqcritic.formats.example import Example
from seqcritic.io.text import TextFile
from seqcritic.search.beam import beam_search
from seqcritic.search.constraints import NoRepeat
from seqcritic.search.sampling import sample
from seqcritic.search.structures import ArcStandard, Permutation
from toy import toy_model
from trees import is_tree

SAMPLE = """\
# text = I don't, 10 000 do
1 I I PRON _ _ 2 nsubj 2:nsubj _
2-3 don't _ _ _ _ _ _ _ SpaceAfter=No
2 do do AUX _ _ 0 root 0:root _
3 n't not PART _ _ 2 advmod 2:advmod _
3.1 do do VERB _ _ _ _ 2:conj _
4 10~000 _ NUM _ _ 2 nmod:poss 2:nmod _

1 a/1/b _ _ _ _ 0 root _ _

""".replace(" ", "\t").replace("~", " ")
PARSER = Transitions.learn(Counter("aab"), 2, ["@L x", "@R x"])


def is_projective(heads):
    spans = [sorted(pair) for pair in enumerate(heads, 1)]
    return not any(a < c < b < d for (a, b), (c, d) in itertools.permutations(spans, 2))


def trees(words):
    for heads in itertools.product(range(len(words) + 1), repeat=len(words)):
        if is_tree(heads):
            arcs = [Arc(w, h, "x" if h else "root") for w, h in zip(words, heads, strict=True)]
            yield arcs, is_projective(heads)


def read(tmp_path, text, name="a.conllu"):
    (tmp_path / name).write_text(text, "utf-8")
    return read_conllu(TextFile(tmp_path / name))


def test_the_example_of_the_method():
    tree = tree_of("the/2/det cat/3/nsubj sleeps/0/root")
    assert actions_of(tree) == ["the", "cat", "@L det", "sleeps", "@L nsubj"]


@pytest.mark.parametrize("words", ["a", "a b", "a Zed a", "a b a b", "b 1 a a ?"])
def test_exactly_the_projective_trees_go_to_actions_and_back(words):
    for tree, projective in trees(words.split()):
        assert (actions_of(tree) is not None) == projective
        if projective:
            ids = PARSER.encode(tree_text(tree))
            assert len(ids) == 2 * len(tree)
            assert tree_of(PARSER.decode(ids, words)) == tree


def every_output(vocabulary, constraint, source):
    model = toy_model(vocabulary=vocabulary, kind="text lstm")
    batch = model.collate([Example(0, "a"), Example(1, source)])
    found = beam_search(model, batch, None, beam_size=200, n_best=200, constraints=[constraint])
    own = found.sequences[found.sequences.batch_index == 1]
    return [vocabulary.decode(ids, source) for ids in own.tolist()]


def test_the_parser_allows_every_projective_tree_and_nothing_else():
    expected = {tree_text(tree) for tree, projective in trees(["a", "Zed", "b", "a"]) if projective}
    assert set(every_output(PARSER, ArcStandard(PARSER), "a Zed b a")) == expected


def test_word_ordering_allows_every_permutation_once():
    words, source = WordBag.learn(Counter(["a", "a", "b", "b", "Rare"]), 2), "a Zed b a 1"
    expected = {" ".join(order) for order in itertools.permutations(source.split())}
    assert sorted(every_output(words, Permutation(words), source)) == sorted(expected)


def test_unknown_words_of_one_shape_all_come_back():
    words = WordBag(["a"])
    for output in every_output(words, Permutation(words), "x a y x <eos>"):
        assert Counter(output.split()) == Counter(["x", "a", "y", "x", "<eos>"])


def test_another_constraint_cannot_break_the_form():
    words = WordBag(["a"])
    model = toy_model(vocabulary=words, kind="text lstm")
    with pytest.raises(InputError, match="no legal token"):
        batch = model.collate([Example(0, "a a")])
        sample(model, batch, None, constraints=[Permutation(words), NoRepeat(1)])


def test_multiword_tokens_are_kept_and_empty_nodes_go_with_the_enhanced_graph(tmp_path):
    first, second = read(tmp_path, SAMPLE)
    assert first.source == "I do n't 10_000"
    assert tree_of(second.references[0]) == [Arc("a/1/b", 0, "root")]
    text = conllu_text([first, second], ["I/0/root do/1/a n't/1/b x/3/c", second.references[0]])
    old, new = ([line.split("\t") for line in t.split("\n")] for t in (SAMPLE, text))
    assert [row[:6] + row[9:] for row in old if row[0] != "3.1"] == [
        row[:6] + row[9:] for row in new
    ]
    assert [" ".join(row[6:9]) for row in new[1:6]] == [
        "0 root _", "_ _ _", "1 a _", "1 b _", "3 c _",
    ]  # fmt: skip


def test_uas_and_las_count_words_and_ignore_subtypes(tmp_path, cli):
    read(tmp_path, SAMPLE, "gold.conllu")
    changed = SAMPLE.replace("2\tnsubj", "3\tnsubj").replace("\tadvmod", "\tobj")
    read(tmp_path, changed.replace("nmod:poss", "nmod"))
    code, out, _ = cli("score", tmp_path / "a.conllu", "--refs", tmp_path / "gold.conllu")
    assert (code, out.split()[:4]) == (0, ["uas", "80.0", "las", "60.0"])
    read(tmp_path, SAMPLE.replace("n't", "not"))
    with pytest.raises(InputError, match=r"a\.conllu:1: this sentence has other words"):
        seqcritic.score(tmp_path / "a.conllu", tmp_path / "gold.conllu")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\tPRON\t", " PRON ", ":2: has 8 field"),
        ("\n\n1\ta", "\n1\ta", ":8: expected word 5"),
        ("2\tnsubj", "9\tnsubj", ":2: the head '9'"),
        ("2\tnsubj", "_\tnsubj", ":2: the head '_'"),
        ("0\troot\t0", "3\troot\t0", ":2: this sentence's heads form a cycle"),
        (SAMPLE, "# only a comment\n", "holds no sentences"),
    ],
)
def test_bad_conllu_names_the_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, SAMPLE.replace(old, new))
