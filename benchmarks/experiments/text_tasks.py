"""Two text tasks for pretrained models, from Flickr8k's captions: text_tasks.py FLICKR8K OUT"""

import json
import random
import sys
from pathlib import Path

from seqcritic.formats.dataset import read_dataset

data, out = map(Path, sys.argv[1:])
out.mkdir(parents=True, exist_ok=True)
paraphrases, keywords, chance = [], [], random.Random(0)
for split, examples in read_dataset(data).split().splits.items():
    for number, example in enumerate(examples):
        source, *others = (text.rstrip(" .") for text in chance.sample(example.references, 5))
        paraphrases.append({"source": source, "target": others, "split": split})
        long = sorted({word for word in source.lower().split() if word.isalpha() and len(word) > 4})
        if len(long) >= 3 and (split == "train" or number < 300):
            words = " ".join(chance.sample(long, 3))
            prompt = f"Write a sentence with these words: {words.replace(' ', ', ')}."
            keywords.append({"prompt": prompt, "keywords": words, "split": split})
held_out = [row for row in paraphrases if row["split"] == "test"]
for name, rows in [("paraphrases", paraphrases), ("references", held_out), ("keywords", keywords)]:
    (out / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
