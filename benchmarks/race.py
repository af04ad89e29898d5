"""CPU seconds of cross-entropy training until a peer's best validation CIDEr-D: race.py RUN PEER

Both sides start from nothing, on the run's features and at its size, in bf16, and decode with a
beam of 3. Validation is not timed. The peer's file gives `race`: an update and a captioner.
"""

import sys
import time

from timing import peer_cases, row
from workload import Workload

import seqcritic
from seqcritic.api.stored import build_model
from seqcritic.data.batches import epoch_batches
from seqcritic.objectives.base import Progress
from seqcritic.search.outputs import decode
from seqcritic.training.updater import learning_rate_at

PEER_EPOCHS = 8

work = Workload(sys.argv[1])
held_out = work.model.dataset().splits["validation"]
work.model.prepare(held_out)


def train(name, update, caption, epochs, check_from=1):
    """Each checked epoch's score and seconds so far."""
    seconds, step = 0.0, 0
    for epoch in range(1, epochs + 1):
        began = time.process_time()
        for batch in epoch_batches(len(work.examples), 32, [epoch]):
            update([work.examples[i] for i in batch], step, epoch)
            step += 1
        seconds += time.process_time() - began
        if epoch >= check_from:
            score = seqcritic.score(caption(held_out), [e.references for e in held_out], "cider-d")
            row(
                name,
                f"epoch {epoch} of {epochs}",
                f"{score.scores['cider-d']:.1f}",
                f"{seconds:.0f} s",
            )
            yield score.scores["cider-d"], seconds


def ours(epochs):
    """The schedule follows the stage's length, so each length is a run of its own."""
    features = work.policy.reader.features
    work.policy = build_model(
        work.recipe.model, work.policy.tokenizer, work.model.hardware, features
    )
    updater, steps = work.updater("cross-entropy"), epochs * -(-len(work.examples) // 32)

    def update(examples, step, _):
        rate = learning_rate_at(updater.stage, step, steps)
        updater(work.policy.collate(examples), Progress(0, (step,)), rate)

    def caption(examples):
        return [best.text for (best,) in decode(work.policy, examples, work.decoding)]

    return next(train("ours", update, caption, epochs, epochs))


work.samples = []
best, its_seconds = max(train("peer", *peer_cases(sys.argv[2], work)["race"](), PEER_EPOCHS, 3))
for epochs in range(3, 9):
    if (found := ours(epochs))[0] >= best:
        print(f"We pass {best:.1f} in {found[1] / its_seconds:.2f} of the peer's time.")
        break
