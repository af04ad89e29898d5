"""The kinds of work that a run can do, and the defaults that follow from each."""

from dataclasses import dataclass

_CAPTION_METRICS = ("cider-d", "bleu-1", "bleu-2", "bleu-3", "bleu-4", "rouge-l")


@dataclass(frozen=True)
class Task:
    name: str
    recipe: str  # The built-in one.
    metrics: tuple[str, ...]  # Reported by default.
    goal: str  # The default reward, and what chooses checkpoints.
    item: str  # What one input is called.
    suffix: str  # Of the file that holds a stage's outputs.
    constrained: bool = False  # The input decides which outputs are legal, and their length.


CAPTIONS = Task("captions", "captions", _CAPTION_METRICS, "cider-d", "image", ".json")
TEXT = Task("text", "translation", ("sacrebleu", "chrf"), "sacrebleu", "input", ".txt")
WORD_ORDERING = Task(
    "word-ordering", "word-ordering", ("sacrebleu",), "sacrebleu", "sentence", ".txt", True
)
PARSING = Task("parsing", "parsing", ("uas", "las"), "las", "sentence", ".conllu", True)

TASKS = {task.name: task for task in (CAPTIONS, TEXT, WORD_ORDERING, PARSING)}
