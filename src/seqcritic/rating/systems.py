"""The inputs and outputs that a study shows: from runs, and from files of outputs."""

from pathlib import Path

from seqcritic.errors import InputError, some
from seqcritic.formats.example import SPLIT_NAMES, places_by_row
from seqcritic.formats.lines import common_length
from seqcritic.formats.results import read_results
from seqcritic.io.encodings import Encoding, check_all_used
from seqcritic.io.images import PhotoFinder, digest
from seqcritic.io.text import TextFile
from seqcritic.progress import say
from seqcritic.runs.folder import RunFolder, headline_split, split_stage
from seqcritic.runs.source import DataSource

System = tuple[dict[str, Path | str], dict[str, list[str]]]  # Inputs, and their outputs, by name.


def read_systems(
    names: list[str],
    split: str | None,
    images: str | Path | None,
    sources: str | Path | None,
    output: str | None,
    encoding: Encoding,
) -> tuple[dict[str, Path | str], dict[str, dict[str, list[str]]]]:
    """The inputs that all have an output for, and each system's outputs."""
    runs = [name for name in names if RunFolder(split_stage(name)[0]).is_started]
    if split and not runs:
        raise InputError("--split chooses among a run's outputs, and no run was given.")
    for option, given in {"--sources": sources, "--output": output}.items():
        if given and runs == names:
            raise InputError(f"{option} has no effect on runs, which know their own. Leave it out.")
    check_all_used(encoding, map(Path, [*names, *filter(None, [sources])]))

    found = {name: _of_run(name, split, images) for name in runs}
    known = {key: source for inputs, _ in found.values() for key, source in inputs.items()}
    for name in names:
        found[name] = found.get(name) or _of_file(name, known, images, sources, output, encoding)
    shared = _shared_inputs({name: found[name][0] for name in names})
    return shared, {name: found[name][1] for name in names}


def _of_run(typed: str, split: str | None, images: str | Path | None) -> System:
    from seqcritic.config.draft import stored_recipe  # It imports torch, which files do without.

    folder, stage = split_stage(typed)
    run = RunFolder(folder)
    stage = run.finished_stage(stage)
    result = run.results()[stage]
    name = SPLIT_NAMES.get(split.lower()) if split else headline_split(result)
    recipe = stored_recipe(run)
    if recipe.task.outputs != "text":
        raise InputError(f"{run.path} writes trees, and the app shows text. Use score instead.")
    if not (kind := recipe.input_kind).can_be_shown:
        raise InputError(f"{run.path} knows no photos. Give its outputs as a file, with --images.")
    kind.check_places(images=images)
    if not name or name not in result["splits"]:
        raise InputError(
            f"{run.path} keeps outputs for {' and '.join(result['splits'])} only. For other "
            "inputs, write a file with generate and give that."
        )
    dataset = recipe.reader.load(DataSource.of_run(run, images=images))
    texts, examples = run.outputs(stage, name), dataset.splits.get(name, [])
    same = list(texts) == [example.id for example in examples]
    if same and not kind.has_names:  # Line numbers say nothing of what the lines hold.
        same = kind().fingerprint(examples) == run.manifest().splits[name]
    if not same:
        raise InputError(f"The {name} split of {run.path} has changed since training. Restore it.")
    # Texts are named by line, as they are in a file of outputs.
    lines = {place: n for n, place in reversed(list(enumerate(places_by_row(examples), 1)))}
    keys = [str(e.id if kind.has_names else lines[n]) for n, e in enumerate(examples)]
    return (
        {key: example.source for key, example in zip(keys, examples, strict=True)},
        {key: [texts[example.id]] for key, example in zip(keys, examples, strict=True)},
    )


def _of_file(
    typed: str,
    known: dict[str, Path | str],
    images: str | Path | None,
    sources: str | Path | None,
    output: str | None,
    encoding: Encoding,
) -> System:
    file = TextFile(Path(typed), encoding)
    inputs: dict[str, Path | str] = {}
    outputs: dict[str, list[str]] = {}
    found = read_results(file, output=output, several=True)
    for note in file.notes:
        say(note)
    if sources:
        if images:
            raise InputError("Give --images for captions or --sources for texts, not both.")
        source_file = TextFile(Path(sources), encoding)
        if not (keys := found.names):
            count = common_length([(source_file.path, source_file.lines), (file.path, found.texts)])
            keys = [str(number) for number in range(1, count + 1)]
        rows = list(zip(keys, found.texts, strict=False))
        lines = {str(number): line for number, line in source_file.numbered_lines()}
        if unknown := [key for key, text in rows if text and key not in lines]:
            raise InputError(f"{file.path}: {sources} has no text on line {some(unknown)}.")
        for key, text in rows:
            if key in lines:
                inputs[key] = lines[key]
                outputs.setdefault(key, []).append(text)
        return inputs, outputs
    if not found.names:
        raise InputError(f"{file.path} names no photos. For text, give its inputs with --sources.")
    finder = PhotoFinder(Path(images) if images else file.path.parent)
    for name, text, place in zip(found.names, found.texts, found.places, strict=True):
        if not (photo := known.get(name) or finder.find(name, place)):
            raise InputError(f"{place}: no photo {name} in {finder.folder}. Use --images.")
        inputs[name] = photo
        outputs.setdefault(name, []).append(text)
    return inputs, outputs


def _shared_inputs(systems: dict[str, dict[str, Path | str]]) -> dict[str, Path | str]:
    (first, inputs), *others = systems.items()
    for name, theirs in others:
        if clash := [
            key for key in theirs if key in inputs and not _same(theirs[key], inputs[key])
        ]:
            raise InputError(
                f"{first} and {name} have other inputs for {some(clash)}. Use the same."
            )
    shared = {
        key: s for key, s in inputs.items() if s and all(key in theirs for _, theirs in others)
    }
    if not shared:
        raise InputError(
            "No input has an output from every system. Give outputs for the same ones."
        )
    if left := len(set().union(*systems.values())) - len(shared):
        say(f"Left out {left:,} input(s) that are empty, or lack an output from some system.")
    return shared


def _same(one: Path | str, other: Path | str) -> bool:
    if isinstance(one, Path) and isinstance(other, Path) and one != other:
        return digest(one) == digest(other)
    return one == other
