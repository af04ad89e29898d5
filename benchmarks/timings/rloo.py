"""Seconds a step and tokens a sample: rloo.py FLICKR8K ours|trl bf16|fp32 [recompute]

Both sides train all of SmolLM2-135M-Instruct, kept in fp32, with fused AdamW and no KL term.
The learning rate is next to nothing, so that both go on sampling from the same model.
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

import numpy as np

from seqcritic.formats.dataset import read_dataset

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS, SAMPLES, MAX_LENGTH, STEPS, RATE = 8, 4, 32, 3, 1e-12

data, side, precision, *recompute = sys.argv[1:]
captions = [e.references[0] for e in read_dataset(Path(data)).split().splits["test"]][
    : PROMPTS * STEPS
]
prompts, ends, lengths = [f"Say this in other words: {text}" for text in captions], [], []


def score(texts):
    return [len(set(text)) / 30 for text in texts]


def ours():
    from seqcritic.config.draft import load_recipe
    from seqcritic.formats.example import Example
    from seqcritic.models.hardware import Hardware
    from seqcritic.models.hub import HubModel
    from seqcritic.models.pretrained.loading import load_pretrained
    from seqcritic.models.pretrained.tokenizer import HubTokenizer
    from seqcritic.objectives.base import Progress
    from seqcritic.objectives.self_critical import SelfCritical
    from seqcritic.tasks.registry import TASKS
    from seqcritic.training.updater import Updater

    keys = {"name": MODEL, "gradient_checkpointing": bool(recompute)}
    recipe, hardware = (
        load_recipe("self-critical", (), TASKS["text"], keys),
        Hardware.choose("cpu", precision),
    )
    policy = load_pretrained(HubTokenizer(HubModel(MODEL, text=True), recipe.model), hardware)
    objective = SelfCritical(
        lambda outputs, _: score(o.text for o in outputs), MAX_LENGTH, samples=SAMPLES
    )
    update = Updater(policy, objective, recipe.stages[0], hardware)
    for step in range(STEPS):
        examples = [Example(*pair) for pair in enumerate(prompts)][step * PROMPTS :][:PROMPTS]
        lengths.append(update(policy.collate(examples), Progress(0, (step,)), RATE)["length"])
        ends.append(time.perf_counter())


def trl():
    from datasets import Dataset
    from datasets.table import InMemoryTable
    from transformers import TrainerCallback
    from trl import RLOOConfig, RLOOTrainer

    class Clock(TrainerCallback):
        def on_step_end(self, *_, **__):
            ends.append(time.perf_counter())

    def reward(completions, completion_ids, **_):
        lengths.append(mean(map(len, completion_ids)))
        return score(turns[0]["content"] for turns in completions)

    with tempfile.TemporaryDirectory() as scratch:
        config = RLOOConfig(
            scratch,
            per_device_train_batch_size=PROMPTS * SAMPLES,
            num_generations=SAMPLES,
            max_completion_length=MAX_LENGTH,
            max_steps=STEPS,
            learning_rate=RATE,
            beta=0.0,
            bf16=precision == "bf16",
            gradient_checkpointing=bool(recompute),
            model_init_kwargs={"dtype": "float32"},
            shuffle_dataset=False,
            use_cpu=True,
            save_strategy="no",
            report_to="none",
        )
        turns = [{"prompt": [{"role": "user", "content": text}]} for text in prompts]
        rows = Dataset(InMemoryTable.from_pylist(turns), fingerprint="prompts")
        RLOOTrainer(MODEL, reward, config, rows, callbacks=[Clock()]).train()


{"ours": ours, "trl": trl}[side]()
print(np.diff(ends).mean(), mean(lengths[1:]))  # The first step warms up.
