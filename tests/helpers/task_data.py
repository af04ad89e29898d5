"""Small data sets and recipes for each text task."""

import random

WORDS = {"Hund": "dog", "Katze": "cat", "Eule": "owl", "Fuchs": "fox", "Bär": "bear"}


def write_task(task, folder):
    """Part of each target is left to chance, so that every objective has something to correct."""
    own = random.Random(0)
    for split, count in [("train", 96), ("dev", 12), ("test", 12)]:
        rows = [sorted(own.sample(list(WORDS), own.randint(1, 4))) for _ in range(count)]
        files = {
            "txt": [" ".join([*row, *own.sample(["Hund", f"r{own.random()}"], 2)]) for row in rows]
        }
        if task == "text":
            english = [f"The {' '.join(map(WORDS.get, row))}." for row in rows]
            english = [text.replace("cat", own.choice(["cat", "kitten"])) for text in english]
            files = {"de": list(map(" ".join, rows)), "en": english}
        if task == "parsing":
            arcs = [
                [(w, n, own.choice("ab") if n else "root") for n, w in enumerate(r)] for r in rows
            ]
            arcs[0] = [("Hund", 3, "a"), ("Eule", 0, "root"), ("Bär", 2, "a")]  # Crossing.
            line = "{}\t{}\t_\t_\t_\t_\t{}\t{}\t_\t_\n".format
            files = {"conllu": ["".join(line(n, *a) for n, a in enumerate(t, 1)) for t in arcs]}
        for suffix, lines in files.items():
            (folder / f"{split}.{suffix}").write_text("\n".join(lines) + "\n", "utf-8")
    # Its few sources repeat, and as one item each they would make a single batch.
    return {"source": "de", "target": "en", "separate_rows": True} if task == "text" else {}


def recipe(folder, kind, objectives, photos=False):
    model = f'[model]\nkind = "{kind}"\nwidth = 32\nlayers = 1\n'
    model += 'encoder = "built-in"\n' * photos
    first = "epochs = 12\nlearning_rate = 0.02\nvalidate_every = 99"
    stages = [
        f'[[stage]]\nobjective = "{o}"\n{"max_steps = 3" if n else first}\n'
        for n, o in enumerate(objectives)
    ]
    (folder / "r.toml").write_text(model + "".join(stages))
    return folder / "r.toml"
