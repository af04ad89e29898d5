"""Fifty simulated raters at once, none of whom stops to think: rating_server.py RUN"""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

import seqcritic
from benchmarks.timing import row

RATERS = 50


def rate(link):
    """Seconds for each answer. Like the page, it fetches a photo ahead after each."""
    address, seconds = urlsplit(link), []
    connection = HTTPConnection(address.netloc, timeout=60)

    def call(path, body=None):
        connection.request(
            "POST" if body else "GET", address.path + path, body and json.dumps(body)
        )
        return connection.getresponse().read()

    state = json.loads(call("state"))
    while state["turns"]:
        call(f"photo/{state['turns'][-1]['position']}")
        began = time.perf_counter()
        state = json.loads(call("answer", {"position": state["done"], "answers": [1]}))
        seconds.append(time.perf_counter() - began)
    return seconds


with tempfile.TemporaryDirectory() as folder:
    study = Path(folder) / "study.db"
    seqcritic.create_study(study, [sys.argv[1]], raters=RATERS, per_item=6)
    command = [sys.executable, "-m", "seqcritic", "rate", "serve", study, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        links = [server.stdout.readline().split()[1] for _ in range(RATERS)]
        with ThreadPoolExecutor(RATERS) as pool:
            seconds = np.concatenate(list(pool.map(rate, links)))
        server.kill()
    row("Answers sent", "Stored", "Median ms", "95th percentile", "Slowest")
    stored = seqcritic.summarize_study(study)["ratings"]
    row(len(seconds), stored, *np.percentile(1000 * seconds, [50, 95, 100]).round(1))
