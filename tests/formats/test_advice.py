"""What a refusal advises must work when it is followed."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from base64 import b64encode
from pathlib import Path

import numpy as np
import pytest

import seqcritic
from common import options_of
from published import every, photos
from reading import load_dataset
from seqcritic.cli.app import app
from seqcritic.formats.columns import Columns
from seqcritic.io.arrays import ArrayReader
from tables import GOLD, NAMES, write


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(cli, *line):
    code, _, message = cli("train", *line, "--out", "run")
    assert code == 2
    return message.strip()


@pytest.mark.skipif(not shutil.which("tar") or sys.platform == "win32", reason="it needs a shell")
def test_the_way_forward_from_shards_works(cli):
    photos("loose"), Path("shards").mkdir()
    for number, (name, own) in enumerate(zip(NAMES, GOLD, strict=True)):
        stem = Path("loose", name)
        write(stem.with_suffix(".txt"), own), write(stem.with_suffix(".json"), {"url": name})
        with tarfile.open(f"shards/0000{number // 6}.tar", "a") as shard:
            for file in Path("loose").glob(f"{stem.stem}.*"):
                shard.add(file, file.name)
    subprocess.run(refusal(cli, "shards").rpartition(": ")[2], shell=True, check=True)
    write("photos/00000_stats.json", {"count": 12})
    found = {e.source.name: list(e.references) for e in every(load_dataset(Path("photos")))}
    assert found == dict(zip(NAMES, GOLD, strict=True))


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a shell")
def test_the_way_forward_from_bottom_up_features_works(cli):
    features = np.random.default_rng(0).random((3, 8), np.float32)
    Path("f.tsv").write_text(f"7\t640\t480\t3\tAAAA\t{b64encode(features.tobytes()).decode()}\n")
    message = refusal(cli, write("a.json", {"7": "a dog"}), "--features", "f.tsv")
    subprocess.run(sys.executable + message.partition(": python")[2], shell=True, check=True)
    assert (ArrayReader().read(Path("npy/7.npy")) == features).all()


def test_the_way_forward_from_a_caption_first_table_works(cli):
    photos()
    Path("a.tsv").write_text("".join(f"{g[0]}\t{n}\n" for g, n in zip(GOLD, NAMES, strict=True)))
    assert refusal(cli, "a.tsv").endswith("--source 2 --target 1")
    found = every(load_dataset(Path("a.tsv"), columns=Columns("2", ["1"])))
    assert {e.source.name: e.references[0] for e in found} == {
        name: own[0] for name, own in zip(NAMES, GOLD, strict=True)
    }


def test_every_option_in_the_source_exists():
    """The `cli` fixture checks each message against the very command that printed it."""
    names = [[c.callback.__name__] for c in app.registered_commands]
    names += [["rate", name] for name in ("create", "serve", "summary", "export")]
    known = set().union(*map(options_of, [[], *names]))
    for file in Path(seqcritic.__file__).parent.rglob("*.py"):
        named = re.findall(r"(?<![\w-])--[a-z][a-z-]*", file.read_text("utf-8"))
        assert set(named) <= known, file


BAD_FILES = {
    "a.csv": "x,y\n1,2\n",
    "b.jsonl": json.dumps({"image": "a.jpg", "caption": "a", "text": "b"}),
    "c.txt": "caf\udce9\n",
    "d.tsv": "A dog.\t1.jpg\n",
    "e.json": json.dumps({"data": [{"p": 1}]}),
    "f.csv": "image,caption\nmissing.jpg,a dog\n",
    "g.jsonl": json.dumps({"source": "a", "prompt": "b", "output": "c", "prediction": "d"}),
    "h.txt": "".join(f"id{n}\ta dog\n" for n in range(9)),
    "i.json": json.dumps({"a.jpg": ["a dog"]}),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_advice_names_only_options_of_the_command_that_gives_it(name, cli, run, e2e):
    Path(name).write_text(BAD_FILES[name], errors="surrogateescape")
    write("ok.txt", ["a dog"] * 3)
    lines = [
        ["train", name, "--out", "run"],
        ["train", "--from", run, "--ratings", name, "--out", "run"],
        ["score", name, "--refs", "ok.txt"],
        ["compare", "ok.txt", "ok.txt", "--refs", name],
        *(["generate", own, name] for own in (run, e2e[1].path)),
        *(["evaluate", own, "--data", name] for own in (run, e2e[1].path)),
        ["rate", "create", "s.db", name],
    ]
    assert sum(cli(*line)[0] == 2 for line in lines) >= 8
