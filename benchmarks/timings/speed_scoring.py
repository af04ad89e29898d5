"""Each metric, as a command and from Python, beside the tool that it replaces.

Each image's first caption is the output. Its other four and one caption of the next image are
the references.
"""

import json
import os
import tempfile
from pathlib import Path

import seqcritic
from benchmarks.timing import command, compare, row
from seqcritic.formats.layouts import Reading
from seqcritic.formats.references import open_references

PYCOCOEVALCAP = """
import json, sys
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
res, gts = {}, {}
for row in json.load(open(sys.argv[1])): res[row["image_id"]] = [row]
for row in json.load(open(sys.argv[2]))["annotations"]:
    gts.setdefault(row["image_id"], []).append(row)
gts, res = PTBTokenizer().tokenize(gts), PTBTokenizer().tokenize(res)
cider, bleu = Cider().compute_score(gts, res)[0], Bleu(4).compute_score(gts, res, 0)[0]
values = [cider, *bleu, Rouge().compute_score(gts, res)[0]]
print(json.dumps([100 * value for value in values]))
"""


def write_corpus(folder, captions, size):
    groups = [[*captions[i], captions[i + 1][0]] for i in range(size)]
    references = [{"image_id": i, "caption": t} for i, g in enumerate(groups) for t in g[1:]]
    (folder / "refs.json").write_text(json.dumps({"annotations": references}))
    for name, place in (("a", 0), ("b", 1)):
        outputs = [{"image_id": i, "caption": group[place]} for i, group in enumerate(groups)]
        (folder / f"{name}.json").write_text(json.dumps(outputs))
    for place in range(6):
        (folder / f"{place}.txt").write_text("".join(group[place] + "\n" for group in groups))
    return groups


def in_python(groups):
    """pycocoevalcap's scorers are handed tokenized text, and ours raw text."""
    import jiwer
    import sacrebleu
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge
    from rouge_score.rouge_scorer import RougeScorer

    outputs, references = [group[0] for group in groups], [group[1:] for group in groups]
    words = [[text.lower().split() for text in group] for group in groups]
    gts = {n: list(map(" ".join, group[1:])) for n, group in enumerate(words)}
    res = {n: [" ".join(group[0])] for n, group in enumerate(words)}
    columns, summary = (
        list(zip(*references, strict=True)),
        RougeScorer(["rouge1", "rouge2", "rougeL"], True),
    )
    lsum, firsts = RougeScorer(["rougeLsum"], True), list(columns[0])
    # A summary is three captions, and has two references.
    summaries = [["\n".join(group[n : n + 3]) for n in (0, 2, 3)] for group in groups]
    given = {
        "wer": (outputs, [[text] for text in firsts]),  # jiwer takes one reference.
        "cer": (outputs, [[text] for text in firsts]),
        "rougeLsum": ([each[0] for each in summaries], [each[1:] for each in summaries]),
    }
    peers = {
        "cider-d": ("pycocoevalcap", lambda _: Cider().compute_score(gts, res)),
        "bleu": ("pycocoevalcap", lambda _: Bleu(4).compute_score(gts, res, 0)),
        "rouge-l": ("pycocoevalcap", lambda _: Rouge().compute_score(gts, res)),
        "sacrebleu": ("sacrebleu", lambda _: sacrebleu.corpus_bleu(outputs, columns, force=True)),
        "chrf": ("sacrebleu", lambda _: sacrebleu.corpus_chrf(outputs, columns)),
        "summary-rouge": (
            "rouge-score",
            lambda _: list(map(summary.score_multi, references, outputs, strict=True)),
        ),
        "rougeLsum": ("rouge-score", lambda _: [lsum.score_multi(s[1:], s[0]) for s in summaries]),
        "wer": ("jiwer", lambda _: jiwer.wer(firsts, outputs)),
        "cer": ("jiwer", lambda _: jiwer.cer(firsts, outputs)),
        "ter": ("sacrebleu", lambda _: sacrebleu.corpus_ter(outputs, columns)),
    }
    for name, (peer, theirs) in peers.items():
        texts = given.get(name, (outputs, references))
        sides = {
            "ours": lambda _, name=name, texts=texts: seqcritic.score(*texts, name),
            peer: theirs,
        }
        compare(f"`score`, {name}", f"{len(groups):,} items", sides, 3, warm_up=1)


def commands(folder, size):
    def line(*arguments, program=("-m", "seqcritic"), **variables):
        def side(_):
            found = command(arguments, program=program, cwd=folder, env=os.environ | variables)
            printed[program[0]] = found.printed
            return found

        return side

    score, printed, items = (
        ["score", "a.json", "--refs", "refs.json", "--json"],
        {},
        f"{size:,} items",
    )
    peer = line("a.json", "refs.json", program=("-c", PYCOCOEVALCAP))
    compare(
        "seqcritic score",
        items,
        {"ours": line(*score), "pycocoevalcap": peer},
        3 if size <= 100 else 1,
    )
    pairs = zip(
        json.loads(printed["-m"])["scores"].values(), json.loads(printed["-c"]), strict=True
    )
    row("its largest difference in a score", items, f"{max(abs(a - b) for a, b in pairs):.1g}")
    files = [f"{place}.txt" for place in range(1, 6)]
    ours = line("score", "0.txt", *(f"--refs={file}" for file in files), "--metrics=sacrebleu,chrf")
    peer = line(*files, "-i", "0.txt", "-m", "bleu", "chrf", program=("-m", "sacrebleu"))
    compare("seqcritic score, sacrebleu and chrf", items, {"ours": ours, "sacrebleu": peer})
    sides = {
        "ours": line("compare", "a.json", "b.json", "--refs", "refs.json"),
        "floor: score": line(*score),
    }
    compare("seqcritic compare", items, sides)
    if size > 100:
        compare(
            "seqcritic score, first run after install",
            items,
            {"ours": line(*score, NUMBA_CACHE_DIR=str(folder))},
        )


def measure(options):
    captions = open_references([options.flickr8k], Reading(), "train", []).of_all_items()
    for size in (100, 5000):
        with tempfile.TemporaryDirectory() as scratch:
            in_python(write_corpus(Path(scratch), captions, size))
            commands(Path(scratch), size)
