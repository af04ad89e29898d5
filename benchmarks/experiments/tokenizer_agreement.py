"""Compare the caption tokenizer with pycocoevalcap's, which needs Java.

Usage: python benchmarks/tokenizer_agreement.py DATA_FOLDER
"""

import argparse
import gzip
import random
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from seqcritic.metrics.tokenizer import detokenize, tokenize

WORDS = (
    "dog Man a I x B no etc St Mr U.S. can't it's o'clock 5 10 1,000 3.5 1/2 t-shirt café gonna "
    "TV 2nd 90s n s Inc"
)
SEPARATORS = [*".,;:!?'\"()[]-/&$%#*+=@_<>’“”‘—…`", *" " * 14, "--", "...", "'s", ". ", ", "]


def java_tokenize(texts: list[str]) -> list[list[str]]:
    # A stray line break would shift every later caption in the Java tokenizer's output.
    captions = [{"caption": " ".join(text.splitlines())} for text in texts]
    return [line.split() for line in PTBTokenizer().tokenize({0: captions})[0]]


def read_flickr(data: Path, *splits: str) -> list[str]:
    """Return the captions of these splits, five to an image."""
    folder = data / "flickr8k"
    lists = [(folder / f"Flickr_8k.{split}Images.txt").read_text("utf-8") for split in splits]
    images = set(" ".join(lists).split())
    lines = (folder / "Flickr8k.token.txt").read_text("utf-8").splitlines()
    return [line.split("\t")[1] for line in lines if line.split("#")[0] in images]


def read_lines(folder: Path, *names: str) -> list[str]:
    texts = [gzip.decompress((folder / name).read_bytes()).decode() for name in names]
    return [line for text in texts for line in text.split("\n") if line]


def generate(count: int, seed: int) -> list[str]:
    """Glue awkward words to random punctuation."""
    rng, words = random.Random(seed), WORDS.split()
    return [
        "".join(rng.choice(words) + rng.choice(SEPARATORS) for _ in range(3)) for _ in range(count)
    ]


def read_held_out(data: Path) -> dict[str, list[str]]:
    multi30k, treebank = data / "multi30k", data / "ud-english-ewt"
    trees = read_lines(treebank, "en_ewt-ud-dev.conllu.gz", "en_ewt-ud-test.conllu.gz")
    prefix = "# text = "
    return {
        "Flickr8k dev + test": read_flickr(data, "dev", "test"),
        "Multi30k val + test, English": read_lines(multi30k, "val.en.gz", "test_2016_flickr.en.gz"),
        "Multi30k val + test, German": read_lines(multi30k, "val.de.gz", "test_2016_flickr.de.gz"),
        "English-EWT dev + test": [t.removeprefix(prefix) for t in trees if t.startswith(prefix)],
        "Generated punctuation soup": generate(5000, seed=7919),
    }


def print_agreement(corpora: dict[str, list[str]], show_differences: bool) -> None:
    print("| Text | Lines | Different | Same tokens | Survive `detokenize` |")
    print("|---|--:|--:|--:|--:|")
    differences = []
    for name, texts in corpora.items():
        ours = [tokenize(text) for text in texts]
        rows = zip(texts, java_tokenize(texts), ours, strict=True)
        different = [(text, java, own) for text, java, own in rows if java != own]
        same = 1 - len(different) / len(texts)
        stable = sum(tokenize(detokenize(tokens)) == tokens for tokens in ours) / len(texts)
        print(f"| {name} | {len(texts):,} | {len(different)} | {same:.2%} | {stable:.2%} |")
        differences += different
    if show_differences:
        for text, java, own in differences:
            print(f"\n{text}\n  Java:      {' '.join(java)}\n  seqcritic: {' '.join(own)}")


def print_scores(captions: list[str]) -> None:
    """Score each image's first caption against its other four, under both tokenizers."""
    print("\n| Tokenizer | BLEU-1 | BLEU-4 | CIDEr-D |\n|---|--:|--:|--:|")
    outputs = {"Java": java_tokenize(captions), "seqcritic": [tokenize(c) for c in captions]}
    for name, tokens in outputs.items():
        lines = [" ".join(caption) for caption in tokens]
        candidates = {i: lines[i : i + 1] for i in range(0, len(lines), 5)}
        references = {i: lines[i + 1 : i + 5] for i in candidates}
        bleu, _ = Bleu().compute_score(references, candidates, verbose=0)
        cider, _ = Cider().compute_score(references, candidates)
        print(f"| {name} | {100 * bleu[0]:.4f} | {100 * bleu[3]:.4f} | {100 * cider:.4f} |")


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def print_timings(captions: list[str]) -> None:
    """Call this first, while the tokenizer's cache is still empty."""
    label = f"{len(captions):,} raw captions"
    print("| Work | Time |\n|---|--:|")
    for run in ("first call", "again"):
        print(f"| {label}, {run} | {seconds(lambda: [tokenize(c) for c in captions]):.3f} s |")
    print(f"| {label}, Java | {seconds(lambda: java_tokenize(captions)):.3f} s |")
    tokens = [tokenize(caption) for caption in captions[:160]]
    texts = [detokenize(caption) for caption in tokens]
    for function, batch in ((tokenize, texts), (detokenize, tokens)):
        best = min(timeit.repeat(lambda f=function, b=batch: list(map(f, b)), number=10, repeat=20))
        each = 1e6 * best / 10 / len(batch)
        print(f"| `{function.__name__}`, per lower-case caption | {each:.2f} µs |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds flickr8k/, multi30k/ and ud-english-ewt/")
    parser.add_argument("--show-differences", action="store_true")
    arguments = parser.parse_args()
    print_timings(read_lines(arguments.data / "multi30k", "train.en.gz"))
    print_agreement(read_held_out(arguments.data), arguments.show_differences)
    print_scores(read_flickr(arguments.data, "dev", "test"))


if __name__ == "__main__":
    main()
