"""A rater's view of a study. Nothing here names a system, a file or an item."""

import json
from dataclasses import dataclass
from typing import Any

from seqcritic.formats.study import QUESTIONS, SIDE_BY_SIDE, Study

AHEAD = 3  # The current turn, and those whose photos the page preloads.


@dataclass(frozen=True)
class RaterSession:
    """Changes are left for the caller to commit."""

    study: Study
    rater: int

    def state(self) -> dict[str, Any]:
        study = self.study
        total = 1 + study.one(
            "SELECT coalesce(max(position), -1) FROM turns WHERE rater = ?", self.rater
        )
        rows = study.all(
            f"""SELECT position, source, first, second, swapped FROM turns INDEXED BY waiting
            JOIN items ON items.id = item JOIN inputs ON inputs.id = input
            WHERE rater = ? AND answer IS NULL ORDER BY position LIMIT {AHEAD}""",
            self.rater,
        )
        turns = [
            {
                "position": position,
                "source": source,
                "texts": [first] if second is None else [first, second][:: -1 if swapped else 1],
            }
            for position, source, first, second, swapped in rows
        ]
        done = turns[0]["position"] if turns else total
        return {"questions": QUESTIONS[study.kind], "done": done, "total": total, "turns": turns}

    def answer(self, position: int, answers: list[int]) -> bool:
        """Take the answer to the current turn. Sent again, it changes nothing and is accepted."""
        turn = "WHERE rater = ? AND position = ?"
        rows = self.study.all(f"SELECT swapped, answer FROM turns {turn}", self.rater, position)
        if not rows:
            return False
        swapped, earlier = rows[0]
        sign = -1 if swapped and self.study.kind == SIDE_BY_SIDE else 1
        stored = json.dumps([sign * answer for answer in answers])
        if earlier is not None or position != self.state()["done"]:
            return earlier == stored
        self.study.all(f"UPDATE turns SET answer = ? {turn}", stored, self.rater, position)
        return True

    def undo(self, position: int) -> None:
        """Take back the last answer, if that is the one at `position`."""
        if position == self.state()["done"] - 1:
            query = "UPDATE turns SET answer = NULL WHERE rater = ? AND position = ?"
            self.study.all(query, self.rater, position)

    def photo(self, position: int) -> bytes | None:
        return self.study.one(
            """SELECT jpeg FROM turns JOIN items ON items.id = item JOIN photos USING (input)
            WHERE rater = ? AND position = ?""",
            self.rater,
            position,
        )
