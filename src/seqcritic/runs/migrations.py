"""The run format's version, and the steps from each older one."""

from typing import Any

FORMAT = 4


def migrated(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of run.json, in the newest format that it can be brought to."""
    if stored.get("format") == 3:
        # Such a run keeps the items, the splits, the goals and the vocabulary that it began with.
        data = stored["data"] | {"separate_rows": True, "format": 3}
        stored = stored | {"format": 4, "first_format": 3, "data": data}
    return stored
