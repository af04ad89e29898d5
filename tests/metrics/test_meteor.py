"""METEOR 1.5, against the Java original and worked cases."""

import gzip
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pycocoevalcap.meteor import meteor as java

import seqcritic
from common import needs_program
from seqcritic import coco
from seqcritic.errors import InputError
from seqcritic.formats.example import Example
from seqcritic.metrics import registry
from seqcritic.metrics.base import References, Texts
from seqcritic.metrics.meteor import Meteor, language, paraphrases, resources
from seqcritic.metrics.spec import MetricOptions
from seqcritic.rewards.base import Output
from seqcritic.rewards.metric import MetricReward
from seqcritic.search.mbr import Utility

# Within a group, some pairs match by stem, synonym or paraphrase, and some only nearly do.
GROUPS = [
    "a|the|an|one|of the|in a|of|in|on|on top of",
    "dog|dogs|hound|puppy|frank|doggies",
    "is|are|was|being|'s|is being|has been|will be",
    "run|runs|running|ran|runner|is running|races|operates",
    "man|men|guy|a man|person|people|gentlemen|boss|bos",
    "big|bigger|large|largest|a lot of|many|a large number of|lots of",
    "next to|near|close to|beside|in front of|before|as|ass",
    "added|add|ad|organ|organize|realization|realize|university|universe|biologist|biology",
    "leaves|leaf|leave|left|axes|axis|ax|better|good|well",
]
MARKS = [*"..,,''--  `’“–$é5a1sB\xa0狗😀", "vs", "pp", "No", "Mr", ". ", "--", " dog ", " u.s. "]


def sentences(rng, count):
    phrases = "|".join(rng.sample(GROUPS, rng.randint(1, 4))).split("|")
    sizes = rng.choices([0, 1, 2, 4, 8, 12, 70], [1, 3, 3, 6, 6, 6, 1], k=count)
    return [" ".join(rng.choices(phrases, k=size)) for size in sizes]


def punctuation(rng, count):
    texts = ("".join(rng.choices(MARKS, k=rng.randint(1, 12))) for _ in range(count))
    return [" ".join(filter(None, text.split(" "))) for text in texts]


def near_copies(rng, count):
    (text,) = sentences(rng, 1)
    words = text.split()
    return [" ".join(w for w in words if rng.random() < 0.9) for _ in range(count)]


def repeats(rng, count):
    return [" ".join(["a"] * rng.choice([3, 70, 500])), *sentences(rng, count - 1)][::-1]


@pytest.fixture(scope="module")
def original():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LC_ALL", "C.UTF-8")  # Java reads its input in the locale's encoding.
        return java.Meteor()


@needs_program("java")
@pytest.mark.parametrize("make", [sentences, punctuation, near_copies, repeats])
def test_each_item_and_the_corpus_score_as_in_java(original, make):
    rng, gts, res = random.Random(0), {}, {}
    for key in range(50 if make is repeats else 700):
        output, *gts[key] = make(rng, rng.randint(2, 4))
        res[key] = [output]
    gts["rivals"], res["rivals"] = ["piano"], ["pianos"]
    ours = coco.Meteor()
    corpus, items = ours.compute_score(gts, res)
    expected_corpus, expected_items = original.compute_score(gts, res)
    assert items == pytest.approx(expected_items, abs=1e-12)
    assert corpus == pytest.approx(expected_corpus, abs=1e-12)
    assert (ours.method(), type(items)) == (original.method(), type(expected_items))


def formula(precision, recall, chunks, matches):
    mean = precision * recall / (0.85 * precision + 0.15 * recall)
    return mean * (1 - 0.6 * (chunks / matches) ** 0.2)


def meteor(output, *references):
    return seqcritic.score([output], [references], "meteor").scores["meteor"] / 100


@pytest.mark.parametrize(
    ("output", "reference", "expected"),
    [
        ("A dog's T-shirt.", "a dog 's t shirt", 1),
        ("", "a dog", 0),
        ("zebra", "piano", 0),
        # A content word weighs 0.75, and a function word 0.25.
        ("the zebra", "the zebra sings", formula(1, 1 / 1.75, 1, 2)),
        ("piano zebra", "zebra piano", formula(1, 1, 2, 2)),
        ("zorbing", "zorbed", 0.6),  # A stem.
        ("pianos", "piano", 0),  # A stem and a synonym. As rivals, neither is worth a chunk.
        ("sofa", "couch", 0.8),  # A synonym.
        ("aardwolves", "aardwolf", 0.8),  # By WordNet's irregular forms.
        ("numerous", "lots of", 0.6),  # A paraphrase.
    ],
)
def test_worked_cases(output, reference, expected):
    assert meteor(output, reference) == pytest.approx(expected)


def test_the_corpus_sums_the_statistics_of_each_best_reference():
    references = [["piano", "the zebra sings"], ["zebra piano", "piano"]]
    found = seqcritic.score(["the zebra", "piano"], references, "meteor")
    assert found.scores["meteor"] == pytest.approx(100 * formula(1, 1.75 / 2.5, 1, 3))
    assert "meteor:1.5" in found.signature


def test_long_and_odd_texts():
    assert meteor("zebra " * 500, "zebra piano") == pytest.approx(formula(1 / 500, 1 / 2, 1, 1))
    assert meteor("zebra " * 500, "zebra " * 500) == pytest.approx(1)
    words = [f"w{n}" for n in range(3000)]
    swapped = " ".join(words[1000:] + words[:1000])
    assert meteor(swapped, " ".join(words)) == pytest.approx(formula(1, 1, 2, 3000))
    assert coco.Meteor().compute_score({0: ["a\n\udcff\0"]}, {0: ["a \udcff\0"]})[0] == 1


@pytest.mark.parametrize(
    ("text", "ended", "expected"),
    [
        ("zebra sings", True, 1),
        ("zebra sings", False, formula(2 / 3, 2 / 3, 1, 2)),
        ("sings", True, formula(1, 2 / 3, 1, 2)),
        ("zebra", True, formula(1 / 2, 1 / 3, 1, 1)),  # It stops where the reference does not.
        ("zebra", False, formula(1 / 2, 1 / 3, 1, 1)),
        ("", True, 0),
    ],
)
def test_a_reward_pays_for_ending_where_the_reference_ends(text, ended, expected):
    example = Example(0, "", ("zebra sings",))
    outputs = [Output(text, ended)]
    assert MetricReward([example], {"meteor": 1})(outputs, [example]) == pytest.approx([expected])
    plain = MetricReward([example], {"meteor": 1}, eos=False)(outputs, [example])
    assert plain == pytest.approx([meteor(text, "zebra sings")])


def test_other_references_and_minimum_bayes_risk():
    texts = ["a dog runs", "the dogs are running", "a zebra"]
    table = np.array([[meteor(text, other) for other in texts] for text in texts])
    metric = Meteor(References([["piano"]])).against(References([text] for text in texts))
    found = metric.rewards(metric.statistics(Texts(texts), np.array([1, 1, 0])))
    assert found == pytest.approx(table[[0, 1, 2], [1, 1, 0]])
    examples, one_input = [Example(0, "", ())], np.zeros(3, np.int64)
    found = Utility("meteor", examples, MetricOptions()).expected(texts, one_input, np.ones(3), [0])
    assert found == pytest.approx(table.mean(1))


@pytest.mark.parametrize("module", ["pycocoevalcap", "py_rust_stemmers"])
def test_only_stored_statistics_are_scored_without_the_extra(module, monkeypatch):
    statistics = Meteor(References([["couch"]])).statistics(Texts(["sofa"]), np.array([0]))
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr("seqcritic.metrics.meteor.metric.english", language.English)
    assert registry.for_statistics("meteor").score(statistics) == pytest.approx([0.8])
    with pytest.raises(InputError, match=r'pip install "seqcritic\[meteor\]"'):
        registry.load_models(["meteor"], MetricOptions())


@pytest.fixture
def small_table(tmp_path, monkeypatch):
    """In a stand-in for pycocoevalcap, with an empty cache."""
    path = tmp_path / "pycocoevalcap" / "meteor" / resources.PARAPHRASES
    path.parent.mkdir(parents=True)
    (tmp_path / "pycocoevalcap" / "__init__.py").touch()
    path.write_bytes(gzip.compress(b"0.5\na\nb\n0.5\na\nc d\n0.1\nb\na\n"))
    monkeypatch.delitem(sys.modules, "pycocoevalcap")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("SEQCRITIC_CACHE", str(tmp_path / "cache"))
    return path


def starts():
    return paraphrases.load_paraphrases().starts.tolist()


def test_the_table_is_prepared_once_and_again_if_either_file_changes(small_table, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: starts(), range(2))) == [[0, 2, 3]] * 2
    (copy,) = (tmp_path / "cache").iterdir()
    written = copy.stat().st_ino
    assert starts() == [0, 2, 3] and copy.stat().st_ino == written
    whole = copy.read_bytes()
    for damaged in (b"", whole[:-50], whole.replace(b"\3" + bytes(7), b"\7" + bytes(7))):
        copy.write_bytes(damaged)
        assert starts() == [0, 2, 3]
    small_table.write_bytes(gzip.compress(b"0.5\na\nb\n"))
    assert starts() == [0, 1]


def test_it_works_with_no_folder_to_write_to(small_table, tmp_path, capsys):
    (tmp_path / "cache").touch()
    assert starts() == [0, 2, 3]
    assert "SEQCRITIC_CACHE" in capsys.readouterr().err


def test_a_damaged_or_missing_table_is_named(small_table):
    small_table.write_bytes(small_table.read_bytes()[:-12])
    with pytest.raises(InputError, match=r"cannot read .*paraphrase-en\.gz.*pip install"):
        starts()
    small_table.unlink()
    with pytest.raises(InputError, match=r"paraphrase-en\.gz, which is missing"):
        starts()
