"""Making and serving a small study."""

import json
import subprocess
import sys
from contextlib import contextmanager

from PIL import Image

import seqcritic
from seqcritic.formats.study import open_study

AWKWARD = ["=1+1", "'=x", '-a, "b"\nc', "<img src=x onerror=document.title='hit'>", "007", "狗"]


def make(folder, count=12, texts=None, **options):
    """Two systems. `secret-new` writes better captions, except that every third is the same."""
    old = texts or [f"bad {n}" for n in range(count)]
    new = [text if n % 3 == 0 else f"good {n}" for n, text in enumerate(old)]
    for n in range(len(old)):
        Image.new("RGB", (60, 40), (20 * n % 256, 90, 140)).save(folder / f"photo{n}.png")
    files = [folder / "secret-old.json", folder / "secret-new.json"]
    for file, own in zip(files, (old, new), strict=True):
        rows = [{"image_id": f"photo{n}.png", "caption": text} for n, text in enumerate(own)]
        file.write_text(json.dumps(rows))
    seqcritic.create_study(folder / "s.db", files, seed=0, **options)
    return folder / "s.db"


@contextmanager
def serving(path, port=0):
    command = [sys.executable, "-m", "seqcritic", "rate", "serve", path, "--port", str(port)]
    with open_study(path) as study:
        count = study.one("SELECT count(*) FROM raters")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, [server.stdout.readline().split()[1] for _ in range(count)]
        finally:
            server.kill()
