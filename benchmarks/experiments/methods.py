"""Methods against more cross-entropy, from one checkpoint: methods.py RUN --out DIR --steps N

Every method takes the same batches, and its last step is scored on the test split, better or
worse. It is resumable. A METHOD is an objective and any keys: "mixer delta=1".
"""

import argparse
import json
from pathlib import Path

import seqcritic
from benchmarks.timing import machine, row
from seqcritic.config.draft import load_recipe
from seqcritic.metrics.scoring import Scorer
from seqcritic.metrics.significance import paired_bootstraps
from seqcritic.objectives.stage import Context
from seqcritic.runs.folder import RunFolder
from seqcritic.search.outputs import decode
from seqcritic.tasks.fitting import Fitted
from seqcritic.training.trainer import Trainer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run")
parser.add_argument("methods", nargs="+", metavar="METHOD", help="the first is the control")
parser.add_argument("--out", type=Path, required=True)
parser.add_argument("--steps", type=int, required=True)
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--beams", type=int, nargs="+", default=[5])
options = parser.parse_args()

model = seqcritic.load(options.run, "cross-entropy")
policy, splits = model.policy, model.dataset().splits
model.prepare([example for split in splits.values() for example in split])
start = {key: value.clone() for key, value in policy.state_dict().items()}
metrics = [m for m in model.task.metrics if m not in ("bleu-1", "bleu-2", "bleu-3", "rouge-l")]
scorers = {s: Scorer(splits[s], metrics) for s in ("validation", "test")}


def outputs(split, beam):
    decoding = model.recipe.decoding.changed(beam_size=beam)
    return [
        c[0].text for c in decode(policy, splits[split], decoding, constraints=model.constraints)
    ]


def result(method):
    folder = options.out / method.replace(" ", ",").replace("/", "-")
    if not (file := folder / "result.json").exists():
        objective, *keys = method.split()
        keys += [f"max_steps={options.steps}", f"validate_every={options.steps}", "epochs=999"]
        keys += [f"batch_size={options.batch_size}"]
        (stage,) = load_recipe(objective, [f"{objective}.{key}" for key in keys], model.task).stages
        fitted = Fitted(list(splits["train"]), policy.tokenizer, model.recipe.data.max_tokens)
        model.recipe.model.fit(model.task, fitted, grow=False)
        stage = stage.changed(**stage.keys_from_data(sorted(fitted.reference_lengths), None))
        policy.load_state_dict(start)
        folder.mkdir(parents=True, exist_ok=True)
        context = Context(policy, fitted.examples, model.recipe.decoding, None, model.constraints)
        trainer = Trainer(
            RunFolder(folder),
            policy,
            fitted.examples,
            model.hardware,
            lambda: scorers["validation"](outputs("validation", 5)),
            fitted.lengths,
            track=lambda *_: None,
        )
        standing = trainer.fit(stage, stage.build(context), (0,), trained=False)
        found = {"seconds": standing.seconds, "validation": standing.best_score}
        file.write_text(json.dumps(found | {str(k): outputs("test", k) for k in options.beams}))
    return json.loads(file.read_text())


print(machine())
row("Method", "Minutes", f"Validation {model.task.goal}", "Beam", *(f"Test {m}" for m in metrics))
control = result(options.methods[0])
for method in options.methods:
    found = result(method)
    for beam in map(str, options.beams):
        ids = range(len(splits["test"]))
        (compared,) = paired_bootstraps(scorers["test"], [control[beam], found[beam]], ids)
        scores = compared.scores.values()
        cells = ["{:.1f} ({:+.1f} to {:+.1f})".format(d.b, *d.interval) for d in scores]
        row(method, f"{found['seconds'] / 60:.1f}", f"{found['validation']:.1f}", beam, *cells)
