"""Which device to compute on, and in which precision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import torch

from seqcritic.distributed import SINGLE_PROCESS, DistributedContext
from seqcritic.errors import InputError

Precision = Literal["auto", "bf16", "fp32"]


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: Literal["bf16", "fp32"]
    distributed: DistributedContext = SINGLE_PROCESS

    @classmethod
    def choose(
        cls,
        device: str = "auto",
        precision: Precision = "auto",
        distributed: DistributedContext = SINGLE_PROCESS,
    ) -> Hardware:
        if device == "auto":
            apple = torch.backends.mps.is_available() and distributed.world_size == 1
            device = "cuda" if torch.cuda.is_available() else "mps" if apple else "cpu"
        try:
            chosen = torch.zeros(1, device=device).device
        except (RuntimeError, AssertionError) as error:
            if "out of memory" in str(error):
                raise InputError(
                    f"The memory of {device} is full. Free some, or use cpu."
                ) from None
            raise InputError(f"There is no device {device!r} here. Use auto or cpu.") from None
        fast = has_bf16(chosen)
        if precision == "bf16" and not fast:
            raise InputError(
                f"This {chosen.type} has no bf16 instructions, and emulating them can be hundreds "
                "of times slower. Set precision to auto or fp32."
            )
        return cls(chosen, "bf16" if fast and precision != "fp32" else "fp32", distributed)

    @property
    def dtype(self) -> torch.dtype:
        """For frozen weights. Under autocast they would be cast again at every call."""
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")

    def seed(self, seed: int) -> None:
        """Of the CPU and this device. torch.manual_seed would reseed every other GPU too."""
        torch.default_generator.manual_seed(seed)
        if self.device.type != "cpu":
            state = torch.Generator(self.device).manual_seed(seed).get_state()
            torch.get_device_module(self.device).set_rng_state(state, self.device)

    def fork_rng(self) -> AbstractContextManager[Any]:
        """Afterwards, the caller's generators are as they were."""
        if self.device.type == "cpu":
            return torch.random.fork_rng([])
        return torch.random.fork_rng([self.device], device_type=self.device.type)


@contextmanager
def full_precision() -> Iterator[None]:
    """No TF32 and no autocast, whatever the caller has set: their rounding would hide a fault."""
    backends: Any = torch.backends
    kinds = backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv
    before = [kind.fp32_precision for kind in kinds]
    try:
        for kind in kinds:
            kind.fp32_precision = "ieee"
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        for kind, precision in zip(kinds, before, strict=True):
            kind.fp32_precision = precision


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
