"""From a photo to a caption, in the words of the COCO tokenizer."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from seqcritic.data.inputs import InputStore
from seqcritic.data.photos import PhotoStore
from seqcritic.data.vocabulary import Vocabulary
from seqcritic.errors import InputError
from seqcritic.formats.corpus import DataKind
from seqcritic.formats.dataset import MAX_MISSING, read_dataset
from seqcritic.formats.example import Example, Id
from seqcritic.formats.layouts import Reading, find_layout
from seqcritic.formats.outputs import CAPTION_KEYS
from seqcritic.formats.splits import Dataset, Unsplit
from seqcritic.formats.unreferenced import read_unreferenced
from seqcritic.io.writing import write_json
from seqcritic.metrics.base import References
from seqcritic.metrics.cider import Frequencies
from seqcritic.metrics.registry import CAPTION_METRICS
from seqcritic.metrics.tokenizer import tokenize
from seqcritic.models.policy import MAX_LENGTH
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.source import DataSource
from seqcritic.tasks.base import Defaults, Task
from seqcritic.tasks.fitting import Fitted, check_known

MAX_WORDS_PER_IMAGE = 4096


class Captioning(Task):
    name = recipe = "captions"
    metrics, goal = CAPTION_METRICS, "cider-d"
    data_kind, inputs, item, row_keys = DataKind.CAPTIONS, PhotoStore, "image", CAPTION_KEYS
    covered_share = 0.999
    data_keys: ClassVar[Mapping[str, Any]] = {"max_missing": MAX_MISSING}
    model_keys: ClassVar[Mapping[str, Any]] = {
        "encoder": "google/siglip2-base-patch16-224",
        "grid": 7,
        "min_count": None,
    }
    stage_defaults: ClassVar[Defaults] = {
        "beam-optimization": {"cost": "1-bleu", "learning_rate": 1e-4},
        "ratings-on-policy": {"image_text": True},
    }

    def read(self, source: DataSource, alone: bool, max_missing: float) -> Unsplit:
        return read_dataset(
            source.data,
            source.reading,
            Path(source.images) if source.images else None,
            max_missing=max_missing,
            partly=bool(source.images and (source.ratings or source.earlier_photos)),
            features=Path(source.features) if source.features else None,
        )

    def read_unreferenced(self, source: DataSource) -> Unsplit | None:
        if source.features:
            return None
        images = Path(source.images) if source.images else None
        return read_unreferenced(source.data, True, source.reading, images)

    def files(self, source: DataSource) -> list[Path]:
        return list(find_layout(source.data, source.reading).files)

    def read_inputs(
        self,
        items: Sequence[str | Path],
        store: type[InputStore],
        place: Path | None,
        reading: Reading,
        notes: list[str] | None,
    ) -> list[Example]:
        return store.read(list(map(Path, items)), place, reading, notes)

    def fit(self, fitted: Fitted) -> None:
        counts: Counter[str] = Counter()
        for example in fitted.examples:
            captions = [tokenize(text) for text in example.references]
            sizes = [len(words) for words in captions]
            if max(sizes, default=0) >= MAX_LENGTH or sum(sizes) > MAX_WORDS_PER_IMAGE:
                raise InputError(
                    f"{example.place}: {example.id} is past the limit of {MAX_LENGTH - 1:,} words "
                    f"a caption or {MAX_WORDS_PER_IMAGE:,} an image. Shorten or remove captions."
                )
            fitted.reference_lengths += [size + 1 for size in sizes]
            for words in captions:
                counts.update(words)

        remedy = "The model of --from keeps its own words: train a new one for these captions."
        if fitted.tokenizer is None:
            remedy = "Check the captions, or lower model.min_count."
            fitted.tokenizer = Vocabulary.from_counts(counts, fitted.min_count(counts))
        check_known(sum(counts[word] for word in fitted.tokenizer.words), counts.total(), remedy)

    def record(
        self,
        run: RunFolder,
        dataset: Dataset,
        training: Sequence[Example],
        inputs: InputStore,
        origin: RunFolder | None,
    ) -> None:
        if origin:  # Rated texts are no corpus.
            run.write_frequencies(*origin.frequencies())
            return write_json(run.ids_file, origin.read(origin.ids_file))
        counted = Frequencies.of(References(e.references for e in training))
        run.write_frequencies(counted.keys, counted.counts, counted.items)
        named = [example for example in dataset.examples if example.id != example.photo.name]
        write_json(run.ids_file, {_id_key(example, inputs): example.id for example in named})

    def output_ids(
        self, run: RunFolder, inputs: InputStore, examples: Sequence[Example]
    ) -> list[Id]:
        """A photo of the run's data gets the id that the data gave it."""
        known = run.read(run.ids_file)
        return [known.get(_id_key(example, inputs), example.id) for example in examples]

    def plain_suffixes(self, out: Path) -> list[str]:
        return [self.suffix]


def _id_key(example: Example, inputs: InputStore) -> str:
    """Both the photo's name and its content must be the data's."""
    return f"{example.photo.name}:{inputs.digest(example)[:8].hex()}"
