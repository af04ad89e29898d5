"""Studies, their server, and their summaries. All raters here are simulated."""

import csv
import itertools
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

import numpy as np
import pytest

import seqcritic
from seqcritic.errors import InputError
from seqcritic.formats.ratings import read_ratings
from seqcritic.formats.study import open_study
from seqcritic.rating.session import RaterSession
from seqcritic.rating.summary import agreement
from studies import AWKWARD, make, serving


def judge(turn):
    good = ["good" in text for text in turn["texts"]]
    return [int(good[0])] if len(good) == 1 else [good[1] - good[0], 0, good[0] - good[1]]


def rate_all(path, limit=None):
    with open_study(path) as study, study.connection:
        for (rater,) in study.all("SELECT id FROM raters"):
            session = RaterSession(study, rater)
            while (state := session.state())["turns"] and state["done"] != limit:
                assert session.answer(state["done"], judge(state["turns"][0]))


def call(link, path, body=None):
    address = urlsplit(link)
    connection = HTTPConnection(address.netloc, timeout=30)
    try:
        connection.request(
            "GET" if body is None else "POST", address.path + path, body and json.dumps(body)
        )
        response = connection.getresponse()
        content = response.read()
    finally:
        connection.close()
    return response.status, json.loads(content) if content.startswith(b"{") else content


@pytest.mark.parametrize(("raters", "per_item"), [(1, 1), (5, 3), (7, 7), (4, 3)])
def test_each_distinct_caption_goes_to_as_many_different_raters(tmp_path, raters, per_item):
    with open_study(make(tmp_path, raters=raters, per_item=per_item)) as study:
        turns = study.all("SELECT item, rater FROM turns ORDER BY rater, position")
    assert len(set(turns)) == len(turns)
    assert list(Counter(item for item, _ in turns).values()) == [per_item] * 20
    loads = Counter(rater for _, rater in turns).values()
    assert max(loads) - min(loads) <= 1
    order = [item for item, rater in turns if rater == 0]
    assert order != sorted(order)


def test_goodness(tmp_path, cli):
    rate_all(path := make(tmp_path))
    found = json.loads(cli("rate", "summary", path, "--json")[1])
    old, new = found["systems"].values()
    assert old["goodness"] == {"inputs": 12, "score": 0, "interval": [0, 0]}
    assert new["goodness"]["score"] == new["difference"]["score"] == pytest.approx(200 / 3)
    assert new["goodness"]["interval"] == pytest.approx([500 / 12, 1100 / 12])  # The binomial's.
    assert found["agreement"]["goodness"] == {"same": 100, "alpha": 1}
    assert "60 of 60 ratings" in cli("rate", "summary", path)[1]

    with open_study(path) as study, study.connection:
        study.all("UPDATE turns SET answer = '[0]' WHERE rater = 0")
    new = list(seqcritic.summarize_study(path)["systems"].values())[1]
    assert [new[key]["score"] for key in ("goodness", "vote")] == pytest.approx([400 / 9, 200 / 3])


@pytest.mark.parametrize("limit", [None, 5])
def test_side_by_side_undoes_the_random_sides_and_counts_identical_pairs_as_ties(tmp_path, limit):
    path = make(tmp_path, 60, side_by_side=True)
    with open_study(path) as study:
        assert 0.3 < study.one("SELECT avg(swapped) FROM turns") < 0.7
    assert (
        next(iter(seqcritic.summarize_study(path)["systems"].values()))["fluency"]["score"] is None
    )
    rate_all(path, limit)
    (scores,) = seqcritic.summarize_study(path)["systems"].values()
    assert [own["score"] for own in scores.values()] == pytest.approx([200 / 3, 0, -200 / 3])


def test_alpha_equals_its_definition():
    random = np.random.default_rng(0)
    items = [random.integers(-1, 2, size) * 1.0 for size in random.integers(1, 5, 40)]
    paired = [own for own in items if len(own) > 1]

    def spread(values):
        return sum((a - b) ** 2 for a, b in itertools.permutations(values, 2)) / (len(values) - 1)

    expected = 1 - sum(map(spread, paired)) / spread(np.concatenate(paired))
    assert agreement(items)["alpha"] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "s.db"])
def test_an_export_reads_back_unchanged_and_holds_no_formula(tmp_path, cli, name):
    rate_all(path := make(tmp_path, texts=AWKWARD))
    assert cli("rate", "export", path, "--out", tmp_path / name)[0] == (2 if name == "s.db" else 0)
    found = {one.name: one.ratings for one in read_ratings(tmp_path / name, True)[0]}
    assert found == {
        f"photo{n}.png": {text: 0} | ({f"good {n}": 1} if n % 3 else {})
        for n, text in enumerate(AWKWARD)
    }
    if name == "out.csv":
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell[0] in "=+-@"]


def test_a_study_from_runs_closes_the_loop(run, shapes, cli, tmp_path):
    path, systems = tmp_path / "s.db", [f"{run}:cross-entropy", run]
    assert cli("rate", "create", path, *systems, "--raters", "ann, bo", "--split", "test")[0] == 0
    assert "may hold people's ratings" in cli("rate", "create", path, run)[2]
    with open_study(path) as study, study.connection:
        study.all("UPDATE turns SET answer = '[' || (item % 2) || ']'")
    stop = ["ratings-off-policy.max_steps=1"]
    results = seqcritic.train(
        shapes, tmp_path / "run", start_from=run, ratings=path, overrides=stop
    )
    assert list(results) == ["ratings-off-policy"]


def test_texts_are_rated_beside_their_sources(tmp_path):
    for name, text in [
        ("in.de", "eins\n\nzwei\n"),
        ("a.en", "bad\n\nbad\n"),
        ("b.en", "good\n\nbad\n"),
    ]:
        (tmp_path / name).write_text(text)
    files = [tmp_path / "a.en", tmp_path / "b.en"]
    seqcritic.create_study(tmp_path / "s.db", files, sources=tmp_path / "in.de", raters=1)
    rate_all(tmp_path / "s.db")
    found = {one.name: one.ratings for one in read_ratings(tmp_path / "s.db", False)[0]}
    assert found == {"eins": {"bad": 0, "good": 1}, "zwei": {"bad": 0}}


def test_other_files_and_newer_schemas_are_refused(tmp_path):
    path = make(tmp_path)
    for other in (tmp_path / "absent.db", tmp_path / "secret-old.json"):
        with pytest.raises(InputError, match="is not a study"):
            seqcritic.summarize_study(other)
    (tmp_path / "cut.db").write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be used"):
        seqcritic.summarize_study(tmp_path / "cut.db")
    with open_study(path) as study:
        study.all("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="study schema 99"):
        seqcritic.summarize_study(path)


def test_the_server_is_blind_and_counts_an_answer_once(tmp_path):
    path = make(tmp_path, side_by_side=True)
    with serving(path) as (_, (link, other, _)):
        assert link.startswith("http://127.0.0.1:")
        seen = [call(link, name) for name in ("", "app.js", "app.css", "state", "photo/0")]
        assert [status for status, _ in seen] == [200] * 5
        assert "secret" not in repr(seen) and "photo0" not in repr(seen)
        for missing in ("photo/99", "s.db", "photo/..%2Fs.db"):
            assert call(link, missing)[0] in (404, 422)
        assert call(link[:-2] + "/", "state")[0] == 404

        first = {"position": 0, "answers": [1, 0, -1]}
        with ThreadPoolExecutor(2) as pool:
            replies = list(pool.map(lambda _: call(link, "answer", first), range(2)))
        assert [(status, state["done"]) for status, state in replies] == [(200, 1)] * 2
        assert call(link, "answer", first | {"answers": [0, 0, 0]})[0] == 409
        assert call(link, "answer", first | {"position": 5})[0] == 409
        for answers in ([1], [2, 0, 0], ["1", 0, 0]):
            assert call(link, "answer", {"position": 1, "answers": answers})[0] == 422
        assert call(link, "answer", first | {"more": "x" * 2000})[0] == 413
        assert call(other, "state")[1]["done"] == 0

        call(link, "answer", first | {"position": 1})
        assert [call(link, "undo", {"position": 1})[1]["done"] for _ in range(2)] == [1, 1]
    assert seqcritic.summarize_study(path)["ratings"] == 1


def test_fifty_raters_lose_nothing_that_was_acknowledged_before_a_kill(tmp_path):
    path, acknowledged = make(tmp_path, 30, raters=50, per_item=20), Counter()

    def work(server, link, kill_at):
        try:
            state = call(link, "state")[1]
            assert state["done"] >= acknowledged[link[-23:]]
            while state["turns"]:
                body = {"position": state["done"], "answers": judge(state["turns"][0])}
                status, state = call(link, "answer", body)
                assert status == 200
                acknowledged[link[-23:]] = state["done"]
                if sum(list(acknowledged.values())) > kill_at:
                    server.kill()
        except OSError, HTTPException:
            assert kill_at < 1000

    for kill_at in (200, 600, 1000):
        with serving(path) as (server, links), ThreadPoolExecutor(50) as pool:
            list(pool.map(work, [server] * 50, links, [kill_at] * 50))
        assert acknowledged.total() <= seqcritic.summarize_study(path)["ratings"]
        assert (acknowledged.total() == 1000) == (kill_at == 1000)
    found = seqcritic.summarize_study(path)
    assert (found["ratings"], found["agreement"]["goodness"]["same"]) == (1000, 100)
