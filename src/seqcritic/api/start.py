"""What `--from` names: a stage of a run, or a pretrained model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqcritic.api.stored import StoredStage, stored_hub
from seqcritic.errors import InputError
from seqcritic.formats.run import RunFolder, split_stage
from seqcritic.models.hub import HubModel
from seqcritic.models.pretrained.settings import PretrainedModel


@dataclass(frozen=True)
class Start:
    origin: StoredStage | None = None
    name: str | None = None  # Of a pretrained model.

    @classmethod
    def find(cls, typed: str | Path | None) -> "Start":
        if typed is None:
            return cls()
        path = Path(typed)
        if RunFolder(split_stage(typed)[0]).is_started:
            return cls(StoredStage.find(typed))
        # A mistyped runs/a must not be looked up on the hub.
        local = (
            path.exists() or len(path.parts) > 2 or (path.parent != Path() and path.parent.is_dir())
        )
        if (local or ":" in path.name) and not (path / "config.json").is_file():
            raise InputError(
                f"{typed} is not a run, and holds no config.json. Give the folder that train --out "
                "made, a model's folder, or its name on the Hugging Face hub."
            )
        return cls(name=str(typed))

    def model_keys(self) -> dict[str, Any]:
        """For a recipe that leaves them out."""
        if self.origin and isinstance(model := self.origin.recipe().model, PretrainedModel):
            return model.model_dump(exclude_none=True)
        return {"name": self.name} if self.name else {}

    def hub(self, name: str, run: RunFolder) -> HubModel:
        """A resumed run keeps its commit, even if the hub has moved on."""
        if self.origin:
            return stored_hub(self.origin.run)
        pinned = (run.header()["pretrained"] if run.is_started else None) or {}
        try:
            return HubModel(name, pinned["revision"] if pinned.get("name") == name else None, True)
        except InputError as error:
            raise InputError(f"{name} is not a run. " * bool(self.name) + str(error)) from None
