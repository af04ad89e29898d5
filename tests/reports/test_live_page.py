"""The report while its run trains, and after that has been stopped or killed."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import seqcritic
from common import TINY
from seqcritic.errors import InputError
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.status import SILENT_SECONDS

VERDICT = "document.querySelector('#progress .verdict').innerText"


@contextmanager
def training(shapes, out, *more, awaited=", step "):
    """Until its page shows outputs. It has far more steps than it will be given time for."""
    sets = [f"--set={each}" for each in (*TINY, "cross-entropy.epochs=100000", *more)]
    line = [sys.executable, "-m", "seqcritic", "train", shapes, "--recipe=demo", "--out", out]
    process, run = subprocess.Popen([*line, *sets], stderr=subprocess.DEVNULL), RunFolder(out)
    try:
        while not (run.report_file.exists() and awaited in run.report_file.read_text("utf-8")):
            assert process.poll() is None
            time.sleep(0.05)
        yield process, run
    finally:
        process.kill()
        process.wait()


def test_the_page_follows_training_and_then_says_that_it_stopped(browser, shapes, tmp_path):
    with training(shapes, tmp_path / "run") as (process, run):
        browser.open(run.report_file)
        first = browser.text("#progress .verdict")
        assert re.match(r"Running: cross-entropy at step [\d,]+ of 300,000, about .+ left", first)
        assert "Still to come: self-critical" in first
        assert len(browser.each("#outputs .stage")) == len(run.gallery())
        assert "same train line" not in browser.text()
        browser.evaluate("document.querySelector('#toml-1').open = true")
        browser.wait_for(f"{VERDICT} != {first!r}")  # Nobody reloads it.
        browser.wait_for("document.querySelector('#toml-1').open")

        by_hand = seqcritic.report(run.path, out=tmp_path / "copy.html").read_text("utf-8")
        assert "Running:" in by_hand

        process.send_signal(signal.SIGTERM)
        process.wait()
        browser.wait_for(f"{VERDICT}.startsWith('Stopped')")
        assert f"step {run.log()[-1]['step']:,} of" in browser.text("#progress")
        assert "Run the same train line" in browser.text("#progress")


def test_a_sweeps_page_is_there_during_its_first_run(browser, shapes, tmp_path):
    with training(shapes, tmp_path / "sweep", "seed=0,1,2", awaited="Running") as (process, sweep):
        browser.open(sweep.report_file)
        assert "2 run(s) have not started" in browser.text("#progress")
        assert browser.text("#progress .verdict").startswith("Running")
        process.send_signal(signal.SIGINT)
        process.wait()
        browser.wait_for(f"{VERDICT}.startsWith('Stopped')")


def test_a_killed_run_does_not_claim_to_be_running(browser, shapes, tmp_path):
    with training(shapes, tmp_path / "run") as (_, run):
        pass
    for file in (run.report_file, run.status_file):
        os.utime(file, (time.time() - SILENT_SECONDS - 2,) * 2)
    for page in (run.report_file, seqcritic.report(run.path, out=tmp_path / "anew.html")):
        browser.open(page)
        assert browser.text("#progress .verdict").startswith("Stopped: cross-entropy at step")
        assert "left" not in browser.text("#progress .verdict")


def test_the_page_is_there_from_the_start_and_tells_what_stopped_the_run(run, tmp_path):
    page, seen = RunFolder(tmp_path / "run").report_file, []

    def failing(outputs, examples):
        seen.append(page.read_text("utf-8"))
        raise KeyError("<b>lost</b>")

    with pytest.raises(InputError):
        seqcritic.train(None, page.parent, recipe="self-critical", start_from=run, reward=failing)
    assert "Running:" in seen[0] and "before its first step" in seen[0]
    stopped = page.read_text("utf-8")
    assert "Running:" not in stopped and "&lt;b&gt;lost" in stopped


def test_a_finished_run_has_no_status_and_no_script(run):
    assert not RunFolder(run).status_file.exists()
    assert "<script" not in RunFolder(run).report_file.read_text("utf-8")
