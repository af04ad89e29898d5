"""Beam-search optimization (Wiseman and Rush, 2016): keep the reference on the beam by a margin."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn import functional as F

from seqcritic.data.batches import Batch, Sequences
from seqcritic.metrics.base import References, Texts
from seqcritic.metrics.bleu import Bleu, brevity_penalty, halving_log_precisions
from seqcritic.metrics.selection import LOSS
from seqcritic.models.policy import Policy
from seqcritic.objectives.base import Chunk, Objective, Progress
from seqcritic.objectives.cross_entropy import references_of, row_shares
from seqcritic.objectives.later_stages import LaterStage
from seqcritic.objectives.schedule import Schedule, between, value_at
from seqcritic.objectives.stage import Context
from seqcritic.search.beam import Extensions, beam_step
from seqcritic.search.constraints import Constraint
from seqcritic.search.decoding import MAX_BEAM_SIZE
from seqcritic.search.state import DecodingState, check_finite, generable, searching

MARGIN = 1.0
BEAM_SIZE = 6
RawScoring = Literal["last", "sum"]
SCORING: RawScoring = "sum"


class Violations(NamedTuple):
    """Each is a rival that came within the margin of a reference's prefix. All are [violations]."""

    references: Tensor  # The row of `gold`.
    starts: Tensor  # The length at which the beam was last reset; the rival agrees up to there.
    ends: Tensor  # The length of the reference's prefix.
    lengths: Tensor  # The rival's.
    rivals: Tensor  # [violations, time]


class BeamOptimization(Objective):
    """Searches without gradients, then scores references and rivals in one pass.

    As published, a prefix's score is its `last` token's raw logit, which must learn to speak for
    the whole prefix. Their `sum` starts out close to what cross-entropy has taught.

    Rivals branch from the reference at the last reset and never overlap, so that pass sees at
    most twice the reference's tokens, whatever the beam size.
    """

    def __init__(
        self,
        beam_size: Schedule | float = BEAM_SIZE,
        bleu_cost: bool = False,
        constraints: Sequence[Constraint] = (),
        scoring: RawScoring = SCORING,
    ) -> None:
        super().__init__()
        self.scoring = scoring
        self.beam_size, self.bleu_cost, self.constraints = beam_size, bleu_cost, constraints

    def chunk(self, policy: Policy, batch: Batch, progress: Progress) -> Chunk:
        size = round(value_at(self.beam_size, progress.fraction))
        policy.scoring = self.scoring
        policy.train(False)  # The search and the gradient must see the same scores.
        encoded, gold = policy.encode(batch), references_of(policy, batch)
        with searching(policy):
            found = find_violations(policy, batch, encoded, gold, size, self.constraints)

        # A reference is needed as far as its last violation, and for one token so that there
        # always is a graph.
        needed = torch.ones_like(gold.lengths).scatter_reduce(
            0, found.references, found.ends, "amax"
        )
        batch_index = torch.cat([gold.batch_index, gold.batch_index[found.references]])
        both = Sequences(
            torch.cat([gold.tokens, found.rivals]), torch.cat([needed, found.lengths]), batch_index
        )
        order = batch_index.argsort(stable=True)
        forced = policy.teacher_force(encoded, both[order])
        at = forced.at[order.argsort()]

        def score(rows: Tensor, lengths: Tensor) -> Tensor:
            """Of a sum, the part before the reset is the same on both sides, and is left out."""
            first = found.starts if self.scoring == "sum" else lengths - 1
            time = torch.arange(at.size(1), device=batch.device)
            which, times = ((time >= first[:, None]) & (time < lengths[:, None])).nonzero().T
            parts = forced.scores(at[rows[which], times], both.tokens[rows[which], times])
            return parts.new_zeros(len(rows)).index_add(0, which, parts)

        rival_rows = torch.arange(len(gold), len(both), device=batch.device)
        hinges = MARGIN - score(found.references, found.ends) + score(rival_rows, found.lengths)
        weights = row_shares(gold, hinges)[found.references]
        if self.bleu_cost and len(hinges):
            weights = weights * (1 - segment_bleu(gold, found)).to(weights)
        statistics: dict[str, tuple[float, float]] = {
            "violations": (100 * len(hinges), int(gold.lengths.sum())),
            "beam_size": (size, 1),
        }
        return Chunk((weights * hinges.clamp(min=0)).sum(), len(batch), statistics)


def find_violations(
    policy: Policy,
    batch: Batch,
    encoded: Any,
    gold: Sequences,
    size: int,
    constraints: Sequence[Constraint],
) -> Violations:
    """One beam for each reference. A reference never leaves its beam: it would be reset first."""
    count, longest = gold.tokens.shape
    state = DecodingState(policy, batch, encoded, size, longest, constraints, gold.batch_index)
    every = torch.arange(count, device=batch.device)
    beams = active = gold_rows = every  # Of each row; unfinished; of each active beam's reference.
    starts, found, summed = torch.zeros_like(every), [], policy.scoring == "sum"
    sums = torch.zeros(count, device=batch.device)  # Of each row, if they are kept.
    # Each beam's best rival that has ended since the last reset. Decoding could return it.
    ended = _Rivals(gold.lengths - torch.inf, torch.zeros_like(every), gold.tokens.clone())
    for length in range(1, longest + 1):
        raw, targets = state.step(), gold.tokens[active, length - 1]
        scores = state.restrict(generable(raw, policy.tokenizer.banned))
        check_finite(raw[gold_rows, targets])
        gold_scores, last = raw[gold_rows, targets].to(scores), gold.lengths[active] == length
        # The reference competes even with an unknown word, but is not its own rival at the end.
        scores[gold_rows, targets] = gold_scores.masked_fill(last, -torch.inf)
        gold_scores = gold_scores + sums[gold_rows]
        whole = beam_step(scores, sums, beams, count, size, policy.tokenizer.ends)
        step = Extensions(*(part[active] for part in whole))

        # Decoding stops when the best extension ends. With sums, nothing else would punish that.
        final = last | (step.ended[:, 0] & summed)
        rivals = _Rivals.of(step, torch.where(final, 0, size - 1), state.prefixes, longest)
        earlier = _Rivals(*(part[active] for part in ended))
        rivals = rivals.replaced(last & (earlier.scores > rivals.scores), earlier)
        violated = rivals.scores > gold_scores - MARGIN
        losers = active[violated]
        ends = torch.full_like(losers, length)
        found.append((losers, starts[losers], ends, *(part[violated] for part in rivals[1:])))
        if last.all():
            break

        ending = _Rivals.of(step, step.ended.byte().argmax(1), state.prefixes, longest)
        better = step.ended.any(1) & (ending.scores > earlier.scores)
        for kept, part in zip(ended, earlier.replaced(better, ending), strict=True):
            kept[active] = part.to(kept)
        starts[losers], ended.scores[losers] = length, -torch.inf

        # After a violation, the beam holds the reference alone.
        step.rows[violated, 0], step.tokens[violated, 0] = gold_rows[violated], targets[violated]
        step.scores[violated, 0] = gold_scores[violated]
        step.live[violated], step.live[violated, 0], step.live[last] = False, True, False
        places, ranks = step.live.nonzero(as_tuple=True)
        rows, tokens = step.rows[places, ranks], step.tokens[places, ranks]
        gold_rows = ((rows == gold_rows[places]) & (tokens == targets[places])).nonzero()[:, 0]
        beams, active, sums = active[places], active[~last], step.scores[places, ranks]
        if not summed:
            sums.zero_()
        state.advance(rows, tokens)
    return Violations(*(torch.cat(parts) for parts in zip(*found, strict=True)))


class _Rivals(NamedTuple):
    """One for each beam."""

    scores: Tensor
    lengths: Tensor
    tokens: Tensor  # [beams, time]

    @classmethod
    def of(cls, step: Extensions, ranks: Tensor, prefixes: Tensor, longest: int) -> _Rivals:
        scores, rows, tokens = (part.gather(1, ranks[:, None]) for part in step[:3])
        tokens = torch.cat([prefixes[rows[:, 0]], tokens], 1)
        lengths = torch.full_like(ranks, tokens.size(1))
        return cls(scores[:, 0], lengths, F.pad(tokens, (0, longest - tokens.size(1))))

    def replaced(self, where: Tensor, other: _Rivals) -> _Rivals:
        return _Rivals(
            other.scores.where(where, self.scores),
            other.lengths.where(where, self.lengths),
            other.tokens.where(where[:, None], self.tokens),
        )


def segment_bleu(gold: Sequences, found: Violations) -> Tensor:
    """Smoothed BLEU of each rival against its reference, over the tokens since the last reset."""

    def segments(tokens: Tensor, ends: Tensor) -> list[str]:
        spans = zip(tokens.tolist(), found.starts.tolist(), ends.tolist(), strict=True)
        return [" ".join(map(str, row[start:end])) for row, start, end in spans]

    references = [[text] for text in segments(gold.tokens[found.references], found.ends)]
    rivals = Texts(segments(found.rivals, found.lengths), default=str.split)
    bleu = Bleu(References(references, default=str.split))
    statistics = bleu.statistics(rivals, np.arange(len(references), dtype=np.int64))
    precision = np.exp(halving_log_precisions(statistics).mean(1))
    return torch.from_numpy(precision * brevity_penalty(statistics))


class BeamOptimizationStage(LaterStage):
    groups: ClassVar[tuple[str, ...]] = ("stage", "beam-optimization")

    epochs: int = Field(default=2, ge=1)
    learning_rate: float = Field(default=3e-4, gt=0)
    beam_size: Annotated[int | Schedule, between(2, MAX_BEAM_SIZE)] = Schedule(
        start=2.0, end=float(BEAM_SIZE), over=0.5
    )
    cost: Literal["0/1", "1-bleu"] = "0/1"
    scoring: RawScoring = SCORING
    constrained: bool = True

    @model_validator(mode="after")
    def _has_no_loss(self) -> Self:
        if LOSS in (self.select_by or ()):
            raise ValueError(f"{LOSS} needs probabilities, and this stage gives none. Use a metric")
        return self

    @property
    def test_beam_size(self) -> int:
        """Training pushes the reference above the last of its beam, so one fewer will hold it."""
        return round(value_at(self.beam_size, 1.0)) - 1

    def method(self, context: Context) -> Objective:
        constraints = context.constraints if self.constrained else ()
        return BeamOptimization(self.beam_size, self.cost == "1-bleu", constraints, self.scoring)
