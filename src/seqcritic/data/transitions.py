"""Dependency trees as arc-standard actions (Nivre, 2004).

A word shifts itself onto the stack. `@L label` makes the top item head of the one beneath, and
`@R label` the reverse. The last item left is the root, so n words take 2n - 1 actions.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from seqcritic.data.vocabulary import SPECIALS
from seqcritic.data.words import WholeWords
from seqcritic.formats.conllu import Arc, tree_of, tree_text

LEFT, RIGHT = "@L ", "@R "  # With a space inside, no word can spell an action.


def actions_of(tree: Sequence[Arc]) -> list[str] | None:
    """None for a tree that they cannot build: a non-projective one, or one with several roots."""
    waiting = Counter(arc.head for arc in tree)  # Children not yet attached.
    stack: list[int] = []
    actions = []
    for number, arc in enumerate(tree, 1):
        stack.append(number)
        actions.append(arc.word)
        while len(stack) > 1:
            for side, place, head in ((LEFT, -2, stack[-1]), (RIGHT, -1, stack[-2])):
                if tree[stack[place] - 1].head == head and not waiting[stack[place]]:
                    actions.append(side + tree[stack.pop(place) - 1].label)
                    waiting[head] -= 1
                    break
            else:
                break
    return actions if len(stack) == 1 else None


def is_reduction(action: str) -> bool:
    return action.startswith((LEFT, RIGHT))


class Transitions(WholeWords):
    """Reductions come first among the tokens, and the words after them."""

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__(words)
        self.reductions = range(len(SPECIALS), len(SPECIALS) + sum(map(is_reduction, words)))

    @staticmethod
    def fold(word: str) -> str:
        return word.lower()

    def encode_source(self, text: str) -> list[int]:
        return super().encode(text)

    def encode(self, text: str) -> list[int]:
        """`text` is a projective tree with known labels."""
        actions = actions_of(tree_of(text))
        assert actions is not None
        return [self._id_of[a] if is_reduction(a) else self.id_of(a) for a in actions] + [self.eos]

    def decode(self, ids: Iterable[int], source: Path | str = "") -> str:
        """`ids` must be legal actions for the words of `source`."""
        words = str(source).split()
        arcs, shifted = [Arc(word, 0, "root") for word in words], 0
        stack: list[int] = []
        for token in ids:
            if token in self.reductions:
                action = self._tokens[token]
                child = stack.pop(-2 if action.startswith(LEFT) else -1)
                arcs[child] = Arc(words[child], stack[-1] + 1, action[len(LEFT) :])
            elif token != self.eos:
                stack.append(shifted)
                shifted += 1
        return tree_text(arcs)
