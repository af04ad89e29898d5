"""Past a limit comes a quick refusal in little memory. Below it, generate's memory is flat."""

import gzip
import json
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib

import pytest

import seqcritic
from seqcritic.inference import model as trained

# Each command gets this much memory and CPU time on top of what the imports took.
CAPPED = """
import contextlib, io, json, resource, sys, time
import seqcritic.api.models, seqcritic.api.training
from seqcritic.cli.app import main

def run(arguments):
    sys.argv, began = ["seqcritic", *arguments], time.process_time()
    with contextlib.redirect_stderr(io.StringIO()) as message:
        try:
            main()
        except SystemExit as stop:
            return stop.code, message.getvalue(), time.process_time() - began

warm, *commands = json.loads(sys.argv[1])
run(warm)
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 500 * 2**20, -1))
print(json.dumps(list(map(run, commands))))
"""


def png(width, height):
    def part(kind, content):
        checksum = struct.pack(">I", zlib.crc32(kind + content))
        return struct.pack(">I", len(content)) + kind + content + checksum

    header = part(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + part(b"IDAT", zlib.compress(b"\0" * 99))


@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")
def test_refusals_are_quick_under_a_cap_on_memory(run, shapes, tmp_path):
    files = {
        "ok.txt": b"a\nb\n",
        "long.txt": b"a\n" + b"a" * 20_001,
        "endless.txt.gz": gzip.compress(b"a" * 2**24) * 40,
        "lines.txt.gz": gzip.compress(b"ab\n" * 2**22) * 100,
        "deep.json": b"[" * 10**6,
        "deep.toml": b"seed = " + b"[" * 10**5,
        "digits.json": b'[{"id": ' + b"9" * 10**6 + b"}]",
        "field.csv": b'image,caption\na.jpg,"' + b"a" * 10**6 + b'"',
        "wide.png": png(16_000, 16_000),
        "vast.png": png(2**20, 2**20),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "sparse.json").open("wb") as file:
        file.write(b"[" + b" " * 2**21)
        file.truncate(5 * 10**9)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w") as archive:
        archive.writestr("sheet.xml", "")
        archive.filelist[0].file_size = 2 * 10**9

    photo, train = (
        next(shapes.parent.glob("images/*")),
        ["train", shapes, "--out", "out", "--recipe"],
    )
    cases = [
        (["score", "long.txt", "--refs", "ok.txt"], "limit of 20,000"),
        (["score", "endless.txt.gz", "--refs", "ok.txt"], "limit of 10,000,000 characters"),
        (["score", "lines.txt.gz", "--refs", "ok.txt"], "50,000,000 lines"),
        (["score", "sparse.json"], "limit of 4 GB"),
        (["score", "deep.json"], "nested too deeply"),
        (["score", "digits.json"], "thousands of digits"),
        (["score", "field.csv"], "field limit"),
        (["score", "bomb.xlsx"], "limit of 1 GB"),
        (["compare", "ok.txt", "ok.txt", "--refs", "ok.txt", "--resamples", 10**9], "1,000,000"),
        (["generate", run, "wide.png"], "limit of 250,000,000 pixels"),
        (["generate", run, "vast.png"], "limit of 250,000,000 pixels"),
        (["generate", run, photo, "--beam", 257], "256"),
        (["generate", run, photo, "--sample", "--n-best", 10**9], "256"),
        (["generate", run, photo, "--max-length", 10**9], "1024"),
        (["rate", "create", "s.db", run, "--raters", 10**9], "1,000 raters"),
        ([*train, "deep.toml"], "not valid TOML"),
        ([*train, "demo", "--set", "self-critical.samples=257"], "256"),
        ([*train, "demo", "--set", "model.width=1000000"], "Out of memory"),
    ]
    commands = [["generate", run, photo, "--out", "a.txt"], *(command for command, _ in cases)]
    listed = json.dumps([list(map(str, command)) for command in commands])
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 200}
    done = subprocess.run([sys.executable, "-c", CAPPED, listed], **options)
    assert done.returncode == 0, done.stderr
    for (command, cause), (code, message, seconds) in zip(
        cases, json.loads(done.stdout), strict=True
    ):
        assert (code, cause in message, seconds < 10) == (2, True, True), (command, message)


@pytest.mark.parametrize("suffix", [".txt", ".json", ".jsonl", ".csv"])
def test_generate_streams(suffix, pairs, tmp_path, monkeypatch, cli):
    sets = ["model.layers=1", "model.width=8", "cross-entropy.max_steps=1", "decoding.max_length=2"]
    options = {"source": "de", "target": "en", "recipe": "cross-entropy", "overrides": sets}
    seqcritic.train(pairs, tmp_path / "run", **options)
    source, out, peaks = tmp_path / "in.de", tmp_path / f"out{suffix}", []
    source.write_text("Hund Katze\n\nEule\n" * 40)
    cli("generate", tmp_path / "run", source, "--out", out)
    whole = out.read_bytes()

    monkeypatch.setattr(trained, "WINDOW", 50)
    monkeypatch.setattr("seqcritic.io.text.CHUNK", 1000)
    for copies in (800, 200, 800, 40):
        source.write_text("Hund Katze\n\nEule\n" * copies)
        model = seqcritic.load(tmp_path / "run")
        tracemalloc.start()
        assert sum(len(part.rows) for part in model.stream(source, out=out)) == 3 * copies
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
    assert out.read_bytes() == whole

    source.write_text("Hund\n" * 200 + "a" * 20_001)
    code, shown, message = cli("generate", tmp_path / "run", source)
    assert (code, shown, "in.de:201" in message) == (2, "", True)
