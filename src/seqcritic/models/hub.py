"""Finding and loading pretrained models: never a pickle, never remote code."""

import hashlib
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import AfterValidator

from seqcritic.data.digests import Digests
from seqcritic.errors import InputError, some
from seqcritic.io.images import digest
from seqcritic.io.writing import replacing
from seqcritic.models.linear import Linear

_FILES = ["config.json", "*processor_config.json", "model*.safetensors", "model*.index.json"]
_TEXT_FILES = [
    "tokenizer*.json", "special_tokens_map.json", "added_tokens.json", "*.model", "*.spm",
    "*vocab.*", "merges.txt", "chat_template.*", "generation_config.json",
]  # fmt: skip

_SWITCHES = threading.RLock()


def whole_name(name: str) -> str:
    """A run is used from other working folders, so it keeps a folder's whole path."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


ModelName = Annotated[str, AfterValidator(whole_name)]


class HubModel:
    """A model on the Hugging Face hub or in a folder. With `revision`, exactly that one."""

    def __init__(self, name: str, revision: str | None = None, text: bool = False) -> None:
        self.name, self.is_local = name, Path(name).is_dir()
        self._patterns = _FILES + _TEXT_FILES if text else _FILES
        if self.is_local:
            self.folder, known = Path(name), Digests("models")
            digests = [known.of(file, partial(digest, file)) for file in self._files()]
            known.save()
            self.revision = hashlib.sha256(b"".join(digests)).hexdigest()
            if revision not in (None, self.revision):
                raise InputError(
                    f"The model in {name} has changed since this run was trained on it. "
                    "Put the old files back, or train a new run."
                )
        else:
            self.folder = self._download(revision)
            self.revision = self.folder.name
        label = "folder" if self.is_local else re.sub(r"[^\w.-]", "_", Path(name).name)
        self.key = f"{label}-{self.revision[:16]}"

    def _files(self) -> list[Path]:
        found = {path for pattern in self._patterns for path in self.folder.glob(pattern)}
        return sorted((p for p in found if not p.name.startswith(".")), key=lambda p: p.name)

    def _download(self, revision: str | None) -> Path:
        from huggingface_hub import snapshot_download
        from huggingface_hub.errors import GatedRepoError
        from huggingface_hub.utils.tqdm import tqdm

        class Patient(tqdm):
            """No bar for files that are here already."""

            def __init__(self, *arguments: Any, **options: Any) -> None:
                super().__init__(*arguments, **options, delay=2)

        try:
            options: dict[str, Any] = {"allow_patterns": self._patterns, "tqdm_class": Patient}
            return Path(snapshot_download(self.name, revision=revision, **options))
        except Exception as error:  # The hub's client raises its HTTP library's errors as well.
            if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
                raise self.unfit(
                    f"it is gated. Accept its terms at https://huggingface.co/{self.name}, then "
                    "log in with: hf auth login"
                ) from None
            raise self.unusable(error) from None

    def copy_if_local(self, folder: Path) -> None:
        """No hub could supply it on another machine. The copy appears whole or not at all."""
        if self.is_local and not folder.exists():
            draft = folder.with_name(f".{folder.name}")
            for file in self._files():
                with replacing(draft / file.name) as scratch:
                    shutil.copyfile(file, scratch)
            draft.rename(folder)

    @cached_property
    def config(self) -> Any:
        return self._load("AutoConfig")

    @cached_property
    def generation_config(self) -> Any:
        found = (self.folder / "generation_config.json").exists()
        return self._load("GenerationConfig") if found else None

    def model(
        self, kind: str = "AutoModel", dtype: torch.dtype = torch.float32, **options: Any
    ) -> Any:
        return with_our_linear(self.untouched_model(kind, dtype, **options))

    def untouched_model(self, kind: str, dtype: torch.dtype, **options: Any) -> Any:
        options |= {"use_safetensors": True, "dtype": dtype, "output_loading_info": True}
        # Kernels are code from the hub. A config.json may name one as an implementation.
        options |= {
            "use_kernels": False,
            "attn_implementation": None,
            "experts_implementation": None,
        }
        model, loading = self._load(kind, **options)
        # transformers fills in missing weights at random. Only the pooler's go unused.
        if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise self.unusable(f"it has no weights for {some(missing, 3)}.")
        return model.eval()

    # Pillow on every machine, so that pixels do not depend on what else is installed.
    def image_processor(self) -> Any:
        return self._load("AutoImageProcessor", backend="pil")

    def processor(self) -> Any:
        processor = self._load("AutoProcessor")
        processor.image_processor = self.image_processor()
        return processor

    def tokenizer(self) -> Any:
        return self._load("AutoTokenizer")

    def _load(self, kind: str, **options: Any) -> Any:
        import transformers
        from safetensors import SafetensorError

        options |= {"trust_remote_code": False} if kind.startswith("Auto") else {}
        try:
            with quietly():
                return getattr(transformers, kind).from_pretrained(self.folder, **options)
        except (OSError, ValueError, ImportError, SafetensorError) as error:
            if "trust_remote_code" in str(error):
                raise self.unfit("it needs code of its own, and that is never run.") from None
            raise self.unusable(error) from None

    def unusable(self, cause: object) -> InputError:
        reason = str(cause).strip().partition("\n")[0]
        return InputError(
            f"Cannot download or load the model {self.name!r}: {reason}\n"
            "Check the name and the connection, or give a folder that holds its config.json, "
            "its model.safetensors and its tokenizer or preprocessor_config.json."
        )

    def unfit(self, cause: str) -> InputError:
        return InputError(f"Cannot use the model {self.name!r}: {cause}")


def with_our_linear(model: Any) -> Any:
    for module in model.modules():
        module.__class__ = Linear if type(module) is torch.nn.Linear else type(module)
    return model


@contextmanager
def quietly() -> Iterator[None]:
    """transformers lists each weight that we do not use, and some of its layers fetch kernels as
    they are built. Its switches are the whole process's, so the caller gets them back."""
    from transformers import logging

    with _SWITCHES:
        verbosity, kernels = logging.get_verbosity(), os.environ.get("USE_HUB_KERNELS")
        hook = logging.set_tqdm_hook(
            lambda bar, given, keys: bar(*given, **keys | {"disable": True})
        )
        logging.set_verbosity_error()
        os.environ["USE_HUB_KERNELS"] = "NO"
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            logging.set_tqdm_hook(hook)
            del os.environ["USE_HUB_KERNELS"]
            os.environ.update({} if kernels is None else {"USE_HUB_KERNELS": kernels})


def prepare_photos(processor: Any, **inputs: Any) -> Any:
    # Left to guess, it takes a picture 1 or 3 pixels high for one with channels first.
    return processor(**inputs, return_tensors="pt", input_data_format="channels_first")
