"""A run's weights and checkpoints, as safetensors files."""

import json
import os
import re
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from seqcritic.errors import InputError
from seqcritic.io.writing import replacing


def save_tensors(path: Path, tensors: dict[str, Tensor], notes: Any = None) -> None:
    separate, storages = {}, set()  # The format holds no views, and a model may tie its weights.
    for key, tensor in tensors.items():
        is_shared = (storage := tensor.untyped_storage().data_ptr()) in storages
        separate[key] = (tensor.clone() if is_shared else tensor).contiguous()
        storages.add(storage)
    with replacing(path) as scratch:
        scratch.touch()
        mode = scratch.stat().st_mode  # The library would make it readable by its owner alone.
        try:
            save_file(separate, scratch, {"notes": json.dumps(notes)})
        except SafetensorError as error:
            if not (code := re.search(r"os error (\d+)", str(error))):
                raise
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from None
        scratch.chmod(mode)


def load_tensors(path: Path, remedy: str) -> tuple[dict[str, Tensor], Any]:
    try:
        with safe_open(path, "pt") as file:
            # Cloned, or they would keep the file mapped, and Windows could not replace it.
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            return tensors, json.loads(file.metadata()["notes"])
    except (SafetensorError, FileNotFoundError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). {remedy}") from None
