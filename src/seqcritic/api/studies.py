"""`rate`: make a study, serve it, sum it up and export it."""

import random
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError, some
from seqcritic.formats.encodings import Encoding, check_all_used
from seqcritic.formats.example import SPLIT_NAMES, places_by_row
from seqcritic.formats.files import TextFile
from seqcritic.formats.lines import common_length
from seqcritic.formats.outputs import write_rows
from seqcritic.formats.photos import PhotoFinder, digest
from seqcritic.formats.results import read_results
from seqcritic.formats.run import RunFolder, headline_split, split_stage
from seqcritic.formats.study import SIDE_BY_SIDE, SINGLE, open_study, rating_rows
from seqcritic.formats.targets import check_replaceable, check_target, note_written
from seqcritic.formats.tasks import CAPTIONS, PARSING
from seqcritic.progress import say
from seqcritic.rating.design import MAX_RATERS, check_new, write_study

System = tuple[dict[str, Path | str], dict[str, list[str]]]  # Inputs, and their outputs, by name.


def create_study(
    study: str | Path,
    systems: Iterable[str | Path],
    *,
    side_by_side: bool = False,
    raters: int | Sequence[str] = 3,
    per_item: int | None = None,
    inputs: int | None = None,
    split: str | None = None,
    images: str | Path | None = None,
    sources: str | Path | None = None,
    seed: int | None = None,
    output: str | None = None,
    encoding: Encoding = "utf-8",
) -> None:
    """A system is RUN[:STAGE] or a file of outputs. Side by side, each meets the first."""
    path, names = Path(study), list(map(str, systems))
    check_new(path)
    if len(set(names)) < max(len(names), 1 + side_by_side):
        raise InputError(f"Give {1 + side_by_side} or more systems, each once.")
    if not 1 <= (raters if isinstance(raters, int) else len(raters)) <= MAX_RATERS:
        raise InputError(f"A study needs between 1 and {MAX_RATERS:,} raters.")
    runs = [name for name in names if RunFolder(split_stage(name)[0]).is_started]
    if split and not runs:
        raise InputError("--split chooses among a run's outputs, and no run was given.")
    for option, given in {"--sources": sources, "--output": output}.items():
        if given and runs == names:
            raise InputError(f"{option} has no effect on runs, which know their own. Leave it out.")
    check_all_used(encoding, map(Path, [*names, *filter(None, [sources])]))

    found = {name: _of_run(name, split, images) for name in runs}
    known = {key: source for own, _ in found.values() for key, source in own.items()}
    for name in names:
        found[name] = found.get(name) or _of_file(name, known, images, sources, output, encoding)
    shared, chance = _shared_inputs({name: found[name][0] for name in names}), random.Random(seed)
    if inputs is not None:
        if not 1 <= inputs <= len(shared):
            raise InputError(f"--inputs must be between 1 and {len(shared):,}, all that there are.")
        shared = {key: shared[key] for key in chance.sample(list(shared), inputs)}
    if isinstance(raters, int):
        raters = [f"rater-{number}" for number in range(1, raters + 1)]
    outputs = {name: found[name][1] for name in names}
    kind = SIDE_BY_SIDE if side_by_side else SINGLE
    per_item = min(3, len(raters)) if per_item is None else per_item
    write_study(path, kind, shared, outputs, raters, per_item, chance)
    with open_study(path) as made:
        items = made.one("SELECT count(*) FROM items")
    say(
        f"Wrote {path}: {items:,} item(s) for {len(shared):,} input(s), each for {per_item} of "
        f"{len(raters)} rater(s). Start it with: seqcritic rate serve {path}"
    )


def _of_run(typed: str, split: str | None, images: str | Path | None) -> System:
    from seqcritic.api.coherence import check_places
    from seqcritic.api.source import DataSource, fingerprint
    from seqcritic.training.recipe import load_recipe

    folder, stage = split_stage(typed)
    run = RunFolder(folder)
    stage = run.finished_stage(stage)
    result = run.results()[stage]
    name = SPLIT_NAMES.get(split.lower()) if split else headline_split(result)
    if run.task() is PARSING:
        raise InputError(f"{run.path} writes trees, and the app shows text. Use score instead.")
    if run.header()["data"]["features"]:
        raise InputError(f"{run.path} knows no photos. Give its outputs as a file, with --images.")
    recipe = load_recipe(run.recipe_file)
    check_places(recipe, images, None)
    if not name or name not in result["splits"]:
        raise InputError(
            f"{run.path} keeps outputs for {' and '.join(result['splits'])} only. For other "
            "inputs, write a file with generate and give that."
        )
    dataset = DataSource.of_run(run, images=images).load(recipe)
    texts, examples = run.outputs(stage, name), dataset.splits.get(name, [])
    same = list(texts) == [example.id for example in examples]
    if same and run.task() is not CAPTIONS:  # Line numbers say nothing of what the lines hold.
        same = fingerprint(examples, None) == run.header()["splits"][name]
    if not same:
        raise InputError(f"The {name} split of {run.path} has changed since training. Restore it.")
    # Texts are named by line, as they are in a file of outputs.
    lines = {place: n for n, place in reversed(list(enumerate(places_by_row(examples), 1)))}
    keys = [str(lines[n] if isinstance(e.source, str) else e.id) for n, e in enumerate(examples)]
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
    for name, own in others:
        if clash := [key for key in own if key in inputs and not _same(own[key], inputs[key])]:
            raise InputError(
                f"{first} and {name} have other inputs for {some(clash)}. Use the same."
            )
    shared = {key: s for key, s in inputs.items() if s and all(key in own for _, own in others)}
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


def serve_study(study: str | Path, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Print each rater's link, then serve until interrupted. Port 0 takes a free one."""
    import uvicorn

    from seqcritic.rating.server import make_app

    with open_study(Path(study)) as opened:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            raise InputError(
                f"Cannot listen on {host}:{port} ({error}). Try another --port."
            ) from None
        # Accepted connections inherit this. Without it, each small reply waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = f"[{host}]" if ":" in host else host
        if host in ("0.0.0.0", "::"):
            shown = socket.gethostname()
        for name, token in opened.all("SELECT name, token FROM raters ORDER BY id"):
            print(f"{name}\thttp://{shown}:{listener.getsockname()[1]}/{token}/", flush=True)
        say("Send each rater their own link. Ctrl-C stops the server, and keeps every answer.")
        # No access log: it would hold the links.
        config = uvicorn.Config(make_app(opened), log_level="warning", access_log=False)
        with listener, suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def summarize_study(study: str | Path) -> dict[str, Any]:
    from seqcritic.rating.summary import summarize

    with open_study(Path(study)) as opened:
        return summarize(opened)


def export_study(study: str | Path, out: str | Path) -> int:
    """Write what --ratings reads, and return the number of rows."""
    check_target(Path(out), (".csv", ".jsonl"), [Path(study)])
    check_replaceable(Path(out))
    with open_study(Path(study)) as opened:
        if not (rows := rating_rows(opened)):
            raise InputError(f"{study} has no ratings yet. Collect some with rate serve.")
    write_rows(Path(out), rows)
    note_written(Path(out))
    return len(rows)
