"""The processes that share one training job. Each holds the whole model and part of each batch."""

import atexit
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from seqcritic.errors import InputError

PATIENCE = timedelta(hours=6)  # The others wait while the first fits an estimator or saves.
BUCKET = 2**24  # Numbers in one message.


@dataclass(frozen=True)
class DistributedContext:
    """Every process must call the same methods in the same order."""

    rank: int = 0
    world_size: int = 1

    @classmethod
    def join(cls, device: str) -> DistributedContext:
        """Those that `accelerate launch` or `torchrun` started, or this process alone."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls()
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"Several processes cannot share {device}. Set device to auto or cpu.")
        from accelerate import PartialState

        # It also makes this process's own GPU the current one.
        state = PartialState(device == "cpu" or not torch.cuda.is_available(), timeout=PATIENCE)
        return cls(state.process_index, state.num_processes)

    def shard[T](self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.world_size]

    def all_gather[T](self, value: T) -> list[T]:
        """Everyone's, in order. Values pass between our own processes only."""
        values = [value] * self.world_size
        if self.world_size > 1:
            dist.all_gather_object(values, value, _group())
        return values

    def unshard[T](self, shard: Sequence[T]) -> list[T]:
        """The inverse of `shard`."""
        shards = self.all_gather(shard)
        return [
            shards[i % self.world_size][i // self.world_size] for i in range(sum(map(len, shards)))
        ]

    def on_rank_zero[T](self, work: Callable[[], T]) -> T:
        """One process does it, while no other reads or writes. All get its result or refusal."""
        self.all_gather(None)
        outcome: Any = None
        try:
            outcome = work() if self.rank == 0 else None
        except (InputError, OSError) as error:
            outcome = error
        if isinstance(outcome := self.all_gather(outcome)[0], InputError | OSError):
            raise outcome
        return outcome

    def all_reduce(self, tensors: Iterable[Tensor]) -> None:
        """Sums, in place."""
        if self.world_size > 1:
            _in_buckets(tensors, lambda flat: dist.all_reduce(flat, group=_group()))

    def broadcast(self, tensors: Iterable[Tensor]) -> None:
        if self.world_size > 1:
            _in_buckets(tensors, lambda flat: dist.broadcast(flat, 0, _group()))


SINGLE_PROCESS = DistributedContext()


@cache
def _group() -> Any:
    """Our own, since modules that torch imports later hold on to the default one for ever."""
    atexit.register(_leave)
    return dist.new_group(timeout=PATIENCE)


def _leave() -> None:
    """Dropping the group joins its threads. One that outlived Python would abort the process."""
    if dist.is_initialized():  # The user's own script may have ended it.
        dist.destroy_process_group()
    _group.cache_clear()


@torch.no_grad()
def _in_buckets(tensors: Iterable[Tensor], exchange: Callable[[Tensor], Any]) -> None:
    buckets: list[list[Tensor]] = []
    filled = BUCKET
    for tensor in tensors:
        if filled >= BUCKET:
            buckets.append([])
            filled = 0
        buckets[-1].append(tensor)
        filled += tensor.numel()
    for bucket in buckets:
        flat = torch.cat([tensor.flatten() for tensor in bucket])
        exchange(flat)
        for tensor, part in zip(bucket, flat.split([t.numel() for t in bucket]), strict=True):
            tensor.copy_(part.view_as(tensor))
