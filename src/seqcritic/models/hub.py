"""Finding and loading pretrained models: never a pickle, never remote code."""

import hashlib
import re
from pathlib import Path
from typing import Any

import torch

from seqcritic.errors import InputError, some
from seqcritic.formats.photos import digest

_FILES = ["config.json", "*processor_config.json", "model*.safetensors", "model*.index.json"]
_TOKENIZER_FILES = [
    "tokenizer*.json",
    "special_tokens_map.json",
    "*.model",
    "vocab.*",
    "merges.txt",
]


class HubModel:
    """A model on the Hugging Face hub or in a folder. With `revision`, exactly that one."""

    def __init__(self, name: str, revision: str | None = None, text: bool = False) -> None:
        self.name = name
        patterns = _FILES + _TOKENIZER_FILES * text
        if Path(name).is_dir():
            self.folder = Path(name)
            files = sorted(path for pattern in patterns for path in self.folder.glob(pattern))
            self.revision = hashlib.sha256(b"".join(map(digest, files))).hexdigest()
            if revision not in (None, self.revision):
                raise InputError(
                    f"The model in {name} has changed since this run was trained on it. "
                    "Put the old files back, or train a new run."
                )
        else:
            self.folder = self._download(revision, patterns)
            self.revision = self.folder.name
        label = re.sub(r"[^\w.-]", "_", Path(name).name)
        self.key = f"{label}-{self.revision[:16]}"

    def _download(self, revision: str | None, patterns: list[str]) -> Path:
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils.tqdm import tqdm

        class Patient(tqdm):
            """No bar for files that are here already."""

            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options, delay=2)

        try:
            options: dict[str, Any] = {"allow_patterns": patterns, "tqdm_class": Patient}
            return Path(snapshot_download(self.name, revision=revision, **options))
        except Exception as error:  # The hub's client raises its HTTP library's errors as well.
            raise self.unusable(error) from None

    def model(self, device: torch.device, dtype: torch.dtype = torch.float32) -> Any:
        options = {"use_safetensors": True, "dtype": dtype, "output_loading_info": True}
        model, loading = self._load("AutoModel", **options)
        # transformers fills in missing weights at random. Only the pooler's go unused.
        if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise self.unusable(f"it has no weights for {some(missing, 3)}.")
        return model.to(device).eval().requires_grad_(False)

    def image_processor(self) -> Any:
        # Pillow on every machine, so that features do not depend on what else is installed.
        processor = self._load("AutoImageProcessor", backend="pil")
        # Left to guess, it takes a picture 1 or 3 pixels high for one with channels first.
        options = {"return_tensors": "pt", "input_data_format": "channels_first"}
        return lambda images: processor(images=list(images), **options)["pixel_values"]

    def tokenizer(self) -> Any:
        return self._load("AutoTokenizer")

    def _load(self, kind: str, **options: Any) -> Any:
        import transformers

        transformers.logging.set_verbosity_error()  # It lists each weight that we do not use.
        transformers.logging.disable_progress_bar()
        try:
            loader = getattr(transformers, kind)
            return loader.from_pretrained(self.folder, trust_remote_code=False, **options)
        except (OSError, ValueError, ImportError) as error:
            raise self.unusable(error) from None

    def unusable(self, cause: object) -> InputError:
        reason = str(cause).strip().partition("\n")[0]
        return InputError(
            f"Cannot download or load the model {self.name!r}: {reason}\n"
            "Check the name and the connection, or give a folder that holds its config.json, "
            "preprocessor_config.json and model.safetensors."
        )
