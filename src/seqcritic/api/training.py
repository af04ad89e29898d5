"""`train`: from data as it came, stage by stage, to a report."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from seqcritic.api.coherence import inherit
from seqcritic.api.planning import plan
from seqcritic.api.reporting import report
from seqcritic.api.source import DataSource
from seqcritic.api.stages import train_stages
from seqcritic.api.start import Start
from seqcritic.data.precomputed import PRECOMPUTED
from seqcritic.errors import InputError
from seqcritic.formats.encodings import Encoding
from seqcritic.formats.run import FORMAT, RunFolder
from seqcritic.models.pretrained.settings import Family, PretrainedModel
from seqcritic.models.pretrained.tokenizer import HubTokenizer
from seqcritic.plugins import Plugins, Rewards
from seqcritic.progress import say
from seqcritic.search.constraints import MakeConstraint, custom_constraints
from seqcritic.training.recipe import Overrides, Recipe, load_recipe
from seqcritic.training.sections import General


def train(
    data: str | Path | None,
    out: str | Path,
    *,
    images: str | Path | None = None,
    features: str | Path | None = None,
    source: str | None = None,
    target: str | Sequence[str] = (),
    encoding: Encoding | None = None,
    separate_rows: bool = False,
    tokenize: str | None = None,
    recipe: str | Path | None = None,
    start_from: str | Path | None = None,
    ratings: str | Path | None = None,
    rating_scale: str | None = None,
    rating_column: str | None = None,
    output: str | None = None,
    overrides: Overrides = (),
    reward: Rewards | None = None,
    constraints: Iterable[str | MakeConstraint] | None = None,
) -> dict[str, dict[str, Any]]:
    """Train into the folder `out`, or resume there, and return each stage's results.

    Without `data`, it is the data of the run in `out` or, failing that, of `start_from`; but
    `ratings` with no `data` are trained on alone. Without `recipe`, the kind of data picks one.
    """
    run, start = RunFolder(out), Start.find(start_from)
    origin_run = start.origin.run if start.origin else None
    given: dict[str, Any] = {"path": data, "images": images, "features": features, "source": source}
    given |= {"encoding": encoding, "ratings": ratings, "rating_scale": rating_scale}
    given |= {"targets": target, "separate_rows": separate_rows}
    given |= {"rating_column": rating_column, "output": output}
    where = DataSource.of(given, run, origin_run, trained=bool(start_from))
    weights = (plugins := Plugins()).weights(reward)
    settings, tokenizer = _settle(recipe, overrides, weights, where, start, run, bool(data))
    if tokenize:
        keys = settings.general.model_dump() | {"tokenize": tokenize}
        settings.general = General.checked(keys, lambda key: f"--{key}")
    if tokenizer and run.first_format == FORMAT:
        tokenizer.check_languages()
    rewards = plugins.functions([*settings.metrics, *settings.decoding.metrics])
    own = custom_constraints(constraints, origin_run)
    job = plan(settings, where, start.origin, run, own, rewards, tokenizer)

    team = job.hardware.team
    job.check(run)
    for note in job.header["notes"]:
        say(note)
    if job.features:
        job.features.fill(team)
    with ExitStack() as held:

        def claim() -> None:
            held.enter_context(run.locked())
            job.check(run)  # Another command may have taken the folder meanwhile.
            job.record(run)

        team.first(claim)
        if not all(team.gather(run.is_started and run.header()["splits"] == job.header["splits"])):
            raise InputError(f"Not all processes see the same data and {out}. Use a shared disk.")
        with job.hardware.own_randomness():
            train_stages(job, run)
        team.first(lambda: report(run.path))
    return run.results()


def _settle(
    name: str | Path | None,
    overrides: Overrides,
    reward: dict[str, float],
    where: DataSource,
    start: Start,
    run: RunFolder,
    new_data: bool,
) -> tuple[Recipe, HubTokenizer | None]:
    """The recipe, fitted to what it starts from, and a pretrained model's tokenizer."""
    origin, keys = start.origin, start.model_keys()
    earlier = run if run.is_started else origin.run if origin else None
    hub = start.hub(keys["name"], run) if keys else None
    if hub:
        task = Family.of(hub).task
    else:
        task = earlier.task() if earlier and (origin or not new_data) else where.task()
    if where.features and not hub:
        keys = {"encoder": PRECOMPUTED}
    usual = "ratings" if (origin or hub) and where.ratings else "fine-tune" if hub else task.recipe
    recipe = load_recipe(name or usual, overrides, task, keys, reward)
    if origin:
        inherit(recipe, origin, same_lengths=not where.path)
        say(f"Starting from the {origin.name} stage of {origin.run.path}.")
    if not isinstance(model := recipe.model, PretrainedModel):
        return recipe, None
    if start.name and model.name != PretrainedModel(name=start.name).name:
        raise InputError(f"--from is {start.name}, and model.name is {model.name}. Leave one out.")
    tokenizer = HubTokenizer(hub or start.hub(model.name, run), model)
    if (family := tokenizer.family).task is not recipe.task:
        raise InputError(
            f"{model.name} is {family.value}, for the {family.task.name} task, and this is "
            f"{recipe.task.name}. Choose another model or recipe."
        )
    return recipe, tokenizer
