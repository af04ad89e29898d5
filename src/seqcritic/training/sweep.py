"""A sweep's variants: which there are, and that each of them can train, before any does."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from seqcritic.config.grid import Grid, Values
from seqcritic.config.resolve import Request, draft_of
from seqcritic.distributed import SINGLE_PROCESS
from seqcritic.errors import InputError, some
from seqcritic.objectives.rating_stages import GradientStage
from seqcritic.progress import say
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.source import DataSource
from seqcritic.runs.sweep import (
    CONTROL,
    SEED,
    SweepFolder,
    Variant,
    check_size,
    folder_name,
    spelled,
)
from seqcritic.training.job import Job
from seqcritic.training.sharing import take_shared_stages
from seqcritic.training.trainer import check_shares


@dataclass
class Sweep:
    """Made from a request for the whole folder."""

    folder: SweepFolder
    request: Request
    grid: Grid
    control: Mapping[str, Any] | None  # Its keys, if there is to be one.
    source_for: Callable[[RunFolder], DataSource]
    plan: Callable[[Request], Job]

    def __post_init__(self) -> None:
        if self.folder.folder.is_started:
            raise InputError(
                f"{self.folder.path} holds one run, and this line makes several. Give --out a new "
                "folder; report takes both together."
            )
        self._stored = self.folder.variants()
        self._variants = {variant.name: variant for variant in self._stored}
        self._distributed = SINGLE_PROCESS

    def train(self, train_job: Callable[[Job, Callable[[], None]], None]) -> dict[str, Any]:
        """Each variant's results. `train_job` calls its second argument once its folder is made."""
        with self._started() as variants:
            for number, variant in enumerate(variants, 1):
                say(f"Run {number} of {len(variants)}: {variant.name}")
                job = self._job(variant)
                train_job(job, partial(self._share, job.run))
        return {variant.name: self.folder.run(variant).results() for variant in variants}

    @contextmanager
    def _started(self) -> Iterator[list[Variant]]:
        """Those that this line asks for, checked and listed, in a folder that is locked."""
        if not self._stored:
            self.folder.folder.check_unused()
        wanted = self._checked(self._combinations())
        with ExitStack() as held:

            def claim() -> None:
                held.enter_context(self.folder.folder.locked())
                if self.folder.variants() != self._stored:
                    raise InputError(
                        f"Another command has just changed {self.folder.path}. Run the line again."
                    )
                self.folder.write(list(self._variants.values()))

            self._distributed.on_rank_zero(claim)
            yield wanted

    def _job(self, variant: Variant) -> Job:
        with _naming(variant):
            return self.plan(self._request(variant))

    def _share(self, run: RunFolder) -> None:
        runs = [self.folder.run(variant) for variant in self._variants.values()]
        self._distributed.on_rank_zero(lambda: take_shared_stages(run, runs))

    def _request(self, variant: Variant) -> Request:
        run = self.folder.run(variant)
        # Without DATA, a new variant reads what the earlier ones did.
        source = self.source_for(run) if run.is_started else self.request.source
        control = (self.control or {}) if variant.is_control else None
        overrides = self.grid.at(variant.values)
        return replace(self.request, run=run, source=source, overrides=overrides, control=control)

    def _combinations(self) -> list[Values]:
        keys = list(self._stored[0].values) if self._stored else []
        combinations = self.grid.combinations(self.request, keys)
        if keys and set(keys) != set(combinations[0]):
            raise InputError(
                f"{self.folder.path} sweeps {some(keys)}, and this line sweeps "
                f"{some(list(combinations[0]))}. Give values for the same keys, or choose another "
                "--out; report takes several sweeps together."
            )
        return [{key: values[key] for key in keys or values} for values in combinations]

    def _checked(self, combinations: Sequence[Values]) -> list[Variant]:
        variants = [self._variant(values) for values in combinations]
        check_size(len(self._variants))
        for variant in variants:  # A typing error shows before any data is read.
            with _naming(variant):
                draft_of(self._request(variant)).validated()
        say(f"Checking the sweep's {len(variants):,} variant(s).")
        # The seed changes nothing that is planned, so one stands for all.
        firsts = [v for v in variants if v.values[SEED] == variants[0].values[SEED]]
        recipes = [self._checked_recipe(variant) for variant in firsts]
        for variant, recipe in zip(firsts, recipes, strict=True):
            if (same := firsts[recipes.index(recipe)]) is not variant:
                raise InputError(f"{same.name} and {variant.name} are one recipe. Leave one out.")
        earlier = [v for v in self.folder.started() if not v.is_control and _is_named(v, firsts)]
        if earlier and not any(variant in earlier for variant in firsts):
            self._checked_recipe(earlier[0])  # The keys that are not swept must stay as they were.
        if self.control is not None:
            variants = self._with_controls(variants, firsts)
            check_size(len(self._variants))
        return variants

    def _variant(self, values: Values) -> Variant:
        for variant in self._variants.values():
            if variant.values == values and not variant.is_control:
                return variant
        variant = Variant(folder_name(values, self._variants), values)
        self._variants[variant.name] = variant
        return variant

    def _checked_recipe(self, variant: Variant) -> dict[str, Any]:
        """Resolved, and without its seed."""
        job = self._job(variant)
        self._distributed = job.hardware.distributed
        with _naming(variant):
            for stage in job.recipe.stages:
                rated = job.ratings if isinstance(stage, GradientStage) else None
                if examples := rated.train if rated else job.fitted.examples:
                    check_shares(stage, len(examples), self._distributed.world_size)
        self._distributed.on_rank_zero(job._check_folder)
        return job.recipe.flat() | {SEED: None}

    def _with_controls(
        self, variants: Sequence[Variant], firsts: Sequence[Variant]
    ) -> list[Variant]:
        """Variants that differ only in what cross-entropy does not read share a control."""
        recipes: dict[str, dict[str, Any]] = {}

        def recipe_of(variant: Variant) -> dict[str, Any]:
            if (key := spelled(variant.values | {SEED: None})) not in recipes:
                if not variant.is_control:
                    variant = Variant(f"{CONTROL},{variant.name}", variant.values, is_control=True)
                recipes[key] = self._checked_recipe(variant)
            return recipes[key]

        controls = [v for v in self._variants.values() if v.is_control and _is_named(v, firsts)]
        for stored in controls:  # First, so that those which have started are compared.
            recipe_of(stored)
        wanted: dict[str, Variant] = {}
        for variant in variants:
            recipe, seed = recipe_of(variant), variant.values[SEED]
            alike = (c for c in controls if c.values[SEED] == seed and recipe_of(c) == recipe)
            if not (control := next(alike, None)):
                name = folder_name({SEED: seed}, self._variants, CONTROL)
                controls.append(control := Variant(name, variant.values, is_control=True))
            pair = {variant.name: replace(variant, control=control.name), control.name: control}
            self._variants |= pair
            wanted |= pair
        return list(wanted.values())


def _is_named(stored: Variant, asked: Sequence[Variant]) -> bool:
    """Whether this line names all its code. What only a folder names is never imported."""
    return all(
        ":" not in spelled(value) or any(value == each.values[key] for each in asked)
        for key, value in stored.values.items()
    )


@contextmanager
def _naming(variant: Variant) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if len(variant.values) == 1:  # The seed alone tells nothing of the cause.
            raise
        raise InputError(f"{variant.name}: {error}") from None
