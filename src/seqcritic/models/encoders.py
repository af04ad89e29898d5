"""Frozen image encoders. Each gives one summary token and a grid of region tokens."""

import hashlib
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from seqcritic.errors import InputError
from seqcritic.formats.photos import digest
from seqcritic.models.hardware import Hardware

BUILT_IN = "built-in"
_FILES = ["config.json", "*processor_config.json", "model*.safetensors", "model*.index.json"]


class BuiltInEncoder:
    """Fixed random filters, pooled. Enough for drawn shapes, not for photos."""

    revision = "1"

    def __init__(self, grid: int) -> None:
        self.grid = grid
        self.key = f"{BUILT_IN}-{self.revision}-grid{grid}"
        # RandomState is frozen across NumPy releases, so stored runs keep their encoder.
        random = np.random.RandomState(0)
        colour = random.randn(32, 3, 1, 1) / 25 * np.ones((1, 1, 5, 5))
        edges = random.randn(96, 1, 5, 5) / 15 * np.ones((1, 3, 1, 1))
        edges -= edges.mean((2, 3), keepdims=True)
        self._filters = torch.from_numpy(np.concatenate([colour / 4, edges])).float()

    def __call__(self, images: Sequence[Image.Image]) -> NDArray[np.float16]:
        pixels = np.array([image.resize((48, 48), Image.Resampling.BOX) for image in images])
        ink = 1 - torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
        maps = F.conv2d(ink, self._filters, padding=2).relu()
        return _pooled(maps.mean((2, 3)), maps, self.grid)


class HubEncoder:
    """A vision model from the Hugging Face hub or a folder, with its own preprocessing."""

    def __init__(self, name: str, grid: int, hardware: Hardware, revision: str | None) -> None:
        self.name, self.grid, self.hardware = name, grid, hardware
        self.folder, self.revision = _locate(name, revision)
        label = re.sub(r"[^\w.-]", "_", Path(name).name)
        self.key = f"{label}-{self.revision[:16]}-grid{grid}-{hardware.precision}"

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        """Loaded on first use: with a full cache, transformers is never imported."""
        from transformers import AutoImageProcessor, AutoModel
        from transformers.utils import logging

        logging.set_verbosity_error()  # It reports each classifier weight that we do not use.
        logging.disable_progress_bar()
        try:
            # Pillow on every machine, so that features do not depend on what else is installed.
            processor = AutoImageProcessor.from_pretrained(
                self.folder, backend="pil", trust_remote_code=False
            )
            model = AutoModel.from_pretrained(
                self.folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            )
        except (OSError, ValueError, ImportError) as error:
            raise _unusable(self.name, error) from None
        model = getattr(model, "vision_model", model)
        return processor, model.to(self.hardware.device).eval().requires_grad_(False)

    def __call__(self, images: Sequence[Image.Image]) -> NDArray[np.float16]:
        processor, model = self._parts
        pixels = processor(
            images=list(images), return_tensors="pt", input_data_format="channels_first"
        )["pixel_values"]
        with torch.inference_mode(), self.hardware.autocast():
            hidden = model(pixel_values=pixels.to(self.hardware.device)).last_hidden_state.float()
        if hidden.ndim == 4:  # A convolutional network: [images, width, rows, columns].
            return _pooled(hidden.mean((2, 3)), hidden, self.grid)
        # Class and register tokens come first, then a square of patches.
        side = int(hidden.size(1) ** 0.5)
        patches = hidden[:, -side * side :]
        summary = hidden[:, 0] if hidden.size(1) > side * side else patches.mean(1)
        return _pooled(summary, patches.mT.unflatten(2, (side, side)), self.grid)


def open_encoder(
    name: str, grid: int, hardware: Hardware, revision: str | None = None
) -> BuiltInEncoder | HubEncoder:
    """With `revision`, exactly the weights that a run was trained on."""
    return BuiltInEncoder(grid) if name == BUILT_IN else HubEncoder(name, grid, hardware, revision)


def _pooled(summary: Tensor, maps: Tensor, grid: int) -> NDArray[np.float16]:
    """[images, width] and [images, width, rows, columns] to [images, 1 + grid², width]."""
    cells = F.adaptive_avg_pool2d(maps, grid).flatten(2).mT
    return torch.cat([summary[:, None], cells], 1).half().cpu().numpy()


def _locate(name: str, revision: str | None) -> tuple[Path, str]:
    """The encoder's folder, and its commit on the hub or a digest of its files."""
    if (folder := Path(name)).is_dir():
        files = sorted(path for pattern in _FILES for path in folder.glob(pattern))
        found = hashlib.sha256(b"".join(map(digest, files))).hexdigest()
        if revision not in (None, found):
            raise InputError(
                f"The encoder in {name} has changed since this run was trained on it. "
                "Put the old files back, or train a new run."
            )
        return folder, found

    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well.
        raise _unusable(name, error) from None
    return folder, folder.name


def _unusable(name: str, error: Exception) -> InputError:
    reason = str(error).strip().partition("\n")[0]
    return InputError(
        f"Cannot download or load the encoder {name!r}: {reason}\n"
        "Check the name and the connection, or set model.encoder to a folder that holds "
        "config.json, preprocessor_config.json and model.safetensors."
    )
