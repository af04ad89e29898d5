"""Validation CIDEr-D against CPU seconds of training, for a peer and for us: race.py RUN [PEER]

Both sides start from nothing, on the run's features and at its size, in bf16, and decode with a
beam of 3. Only updates are timed. The peer's file gives `race`: an update and a captioner.
"""

import sys
import tempfile
import time

import seqcritic
from benchmarks.timing import peer_cases, row
from benchmarks.workload import Workload
from seqcritic.data.batches import epoch_batches
from seqcritic.training.updater import Updater

PEER_EPOCHS = 8
OUR_STEPS = [750, 1000]  # The schedule follows a stage's length, so each is a run of its own.
spent = []


def timed(update):
    def call(*arguments):
        began = time.process_time()
        result = update(*arguments)
        spent.append(time.process_time() - began)
        return result

    return call


work = Workload(sys.argv[1])
if sys.argv[2:]:
    held_out, work.samples = work.model.dataset().splits["validation"], []
    work.model.prepare(held_out)
    update, caption = peer_cases(sys.argv[2], work)["race"]()
    for epoch in range(1, PEER_EPOCHS + 1):
        for batch in epoch_batches(len(work.examples), 32, [epoch]):
            timed(update)([work.examples[i] for i in batch], len(spent), epoch)
        found = seqcritic.score(caption(held_out), [e.references for e in held_out], "cider-d")
        row("peer", f"{len(spent)} steps", f"{found.scores['cider-d']:.1f}", f"{sum(spent):.0f} s")

Updater.__call__ = timed(Updater.__call__)
for steps in OUR_STEPS:
    spent.clear()
    keys = {f"model.{key}": value for key, value in work.recipe.model if value is not None}
    keys |= {"score_test": False, "decoding.precision": "bf16", "model.dropout": 0.0}
    stage = {"max_steps": steps, "validate_every": steps, "learning_rate": 2e-3, "average": 0.15}
    keys |= {f"cross-entropy.{key}": value for key, value in stage.items()}
    with tempfile.TemporaryDirectory() as out:
        data = work.model.run.manifest().data.path
        (result,) = seqcritic.train(data, out, recipe="cross-entropy", overrides=keys).values()
    score = result["splits"]["validation"]["scores"]["cider-d"]
    row("ours", f"{steps} steps", f"{score:.1f}", f"{sum(spent):.0f} s")
