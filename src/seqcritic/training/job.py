"""A planned job: is it the one that a run folder holds, and what is written at its start."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import tomli_w

from seqcritic.config.draft import stored_recipe
from seqcritic.config.recipe import Recipe
from seqcritic.data.inputs import InputStore
from seqcritic.data.ratings import Ratings
from seqcritic.errors import InputError, some
from seqcritic.formats.example import Example
from seqcritic.formats.splits import Dataset
from seqcritic.inference.checkpoint import Checkpoint
from seqcritic.io.writing import write_json, write_text
from seqcritic.metrics.spec import MetricOptions
from seqcritic.models.hardware import Hardware
from seqcritic.progress import say
from seqcritic.runs.folder import LAST, START, RunFolder
from seqcritic.runs.manifest import Manifest
from seqcritic.search.constraints import Constraint
from seqcritic.tasks.fitting import Fitted
from seqcritic.training.changes import goal_of, item_gains, largest

GALLERY_ITEMS = 24


def in_gallery[T](validation: Sequence[T]) -> Sequence[T]:
    """Evenly spaced, and chosen before any output exists, so never the best."""
    return validation[:: max(len(validation) // GALLERY_ITEMS, 1)][:GALLERY_ITEMS]


def _row(example: Example, shown: dict[str, str]) -> dict[str, Any]:
    return {"id": example.id, "references": example.references, **shown}


@dataclass(frozen=True, kw_only=True)
class Job:
    run: RunFolder
    manifest: Manifest
    recipe: Recipe
    dataset: Dataset
    fitted: Fitted
    ratings: Ratings | None
    inputs: InputStore
    constraints: Sequence[Constraint]
    hardware: Hardware
    metric_options: MetricOptions
    origin: Checkpoint | None
    trained_on: Sequence[Example]  # Inputs that no later run may be scored on.

    @contextmanager
    def started(self) -> Iterator[None]:
        """With its inputs ready, and its folder written and locked."""
        run, distributed = self.run, self.hardware.distributed
        self._check_folder()
        for note in self.manifest.notes:
            say(note)
        self.inputs.fill(distributed)
        with ExitStack() as held:

            def claim() -> None:
                held.enter_context(run.locked())
                self._check_folder()  # Another command may have taken it meanwhile.
                self._record()

            distributed.on_rank_zero(claim)
            if not all(
                distributed.all_gather(
                    run.is_started and run.manifest().splits == self.manifest.splits
                )
            ):
                raise InputError(
                    f"Not all processes see the same data and {run.path}. Use a shared disk."
                )
            yield

    def record_changed(self, stage: str, result: dict[str, Any]) -> None:
        """So that the report can show them once the data has moved."""
        run, examples, rows = self.run, self.dataset.splits["validation"], []
        names = [stage + START, *(each.name for each in self.recipe.stages)]
        before = run.statistics(names[names.index(stage) - 1])
        after = run.statistics(stage + LAST if "last" in result else stage)
        goal = goal_of(result["chosen_by"], result.get("reward", {}), after)
        if (gains := item_gains(before, after, goal)) is None:
            return
        for place in largest(gains) + largest(-gains):
            with suppress(InputError, OSError):  # Cached features may have outlasted their photo.
                rows.append(_row(examples[place], self.inputs.shown(examples[place])))
        write_json(run.changed_file(stage), rows)

    def _check_folder(self) -> None:
        """Refuse one that holds anything but this same job."""
        if not (run := self.run).is_started:
            return run.check_unused()
        stored, differences = run.manifest(), []
        if run.recipe_file.exists():
            differences = stored.recipe_differences(stored_recipe(run).flat(), self.recipe.flat())
        if differences := differences + stored.differences(self.manifest):
            raise InputError(
                f"{run.path} holds a different job: {some(differences, 8, '; ')}. "
                "Repeat the first command to resume it, or choose another --out."
            )

    def _record(self) -> None:
        """Write what a run holds from its start. The manifest comes first and claims the folder."""
        run, origin = self.run, self.origin.run if self.origin else None
        write_json(run.manifest_file, self.manifest.as_json())
        write_text(run.recipe_file, tomli_w.dumps(self.recipe.as_dict()))
        self.fitted.tokenizer.save(run)
        self.inputs.save(run)
        seen = set(map(self.inputs.content, self.trained_on))
        run.write_trained_on(seen | origin.trained_on() if origin else seen)
        examples = self.dataset.splits["validation"]
        write_json(run.gallery_file, [_row(e, self.inputs.shown(e)) for e in in_gallery(examples)])
        write_json(run.inputs_file, [_row(e, self.inputs.located(e)) for e in examples])
        lender = None if self.manifest.data.path else origin
        self.recipe.task.record(run, self.dataset, self.fitted.examples, self.inputs, lender)
