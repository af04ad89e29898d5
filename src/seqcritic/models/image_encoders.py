"""Frozen image encoders. Each gives one summary token and a grid of region tokens."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from seqcritic.models.hardware import Hardware
from seqcritic.models.hub import HubModel, prepare_photos

BUILT_IN = "built-in"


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
        self.hub, self.grid, self.hardware = HubModel(name, revision), grid, hardware
        self.revision = self.hub.revision
        self.key = f"{self.hub.key}-{hardware.precision}-grid{grid}"

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        """Loaded on first use: with a full cache, transformers is never imported."""
        config = self.hub.config  # Of CLIP and SigLIP, the text tower is most of the file.
        config = config.vision_config if config.model_type in ("clip", "siglip") else config
        model = self.hub.model(dtype=self.hardware.dtype, config=config)
        tower = getattr(model, "vision_model", model).to(self.hardware.device)
        return self.hub.image_processor(), tower

    def __call__(self, images: Sequence[Image.Image]) -> NDArray[np.float16]:
        processor, model = self._parts
        pixels = prepare_photos(processor, images=list(images))["pixel_values"]
        with torch.inference_mode():
            found = model(pixel_values=pixels.to(self.hardware.device, self.hardware.dtype))
        hidden = found.last_hidden_state.float()
        if hidden.ndim == 4:  # A convolutional network: [images, width, rows, columns].
            return _pooled(hidden.mean((2, 3)), hidden, self.grid)
        # Class and register tokens come first, then a square of patches.
        side = int(hidden.size(1) ** 0.5)
        patches = hidden[:, -side * side :]
        summary = hidden[:, 0] if hidden.size(1) > side * side else patches.mean(1)
        if getattr(model, "use_head", False):  # SigLIP's, which was trained to match text.
            summary = found.pooler_output.float()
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
