"""A run's quality estimator: fitted once, stored with the run, and read back from there."""

from typing import Any

from seqcritic.data.ratings import Ratings
from seqcritic.errors import InputError
from seqcritic.metrics.correlation import correlation_text
from seqcritic.models.hardware import Hardware
from seqcritic.progress import say
from seqcritic.rewards.embedder import Embedder
from seqcritic.rewards.estimator import Estimator, PairFeatures
from seqcritic.runs.folder import RunFolder
from seqcritic.runs.tensors import load_tensors, save_tensors

_GENERATOR = "generator/"


def fit_estimator(
    run: RunFolder, frozen: Any, ratings: Ratings, model: str | None, hardware: Hardware
) -> None:
    """`frozen` is a copy of the generator, and `model` names the image-text model, if any."""
    embedder = Embedder(model, hardware, training=True) if model else None
    estimator = Estimator.fit(PairFeatures(frozen, embedder), ratings.train)
    held_out = estimator.check(ratings.validation)
    say(f"The quality estimator, on held-out ratings: {correlation_text(held_out)}.")
    tensors = {_GENERATOR + key: value for key, value in frozen.state_dict().items()}
    tensors |= {"weight": estimator.weight, "bias": estimator.bias}
    notes = {"model": model, "revision": embedder and embedder.revision, "held_out": held_out}
    save_tensors(run.estimator_file, tensors, notes)


def load_estimator(
    run: RunFolder, frozen: Any, hardware: Hardware, training: bool = False
) -> tuple[Estimator, Any]:
    """With its held-out correlations. `frozen`, a spare generator, takes the stored weights."""
    if not run.estimator_file.exists():
        raise InputError(
            f"quality needs an estimator, and {run.path} has none. A ratings-on-policy stage "
            "fits one."
        )
    tensors, notes = load_tensors(run.estimator_file, "Copy the run's folder again, whole.")
    weight, bias = tensors.pop("weight"), tensors.pop("bias")
    frozen.load_state_dict({key.removeprefix(_GENERATOR): t for key, t in tensors.items()})
    embedder = notes["model"] and Embedder(notes["model"], hardware, notes["revision"], training)
    return Estimator(PairFeatures(frozen, embedder), weight, bias), notes["held_out"]
