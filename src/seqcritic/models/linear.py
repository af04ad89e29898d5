"""Linear layers that, on a CPU, call oneDNN as PyTorch's compiler does.

PyTorch's own float32 product runs at half speed on AMD processors, and at every step of a search
it lays the same weights out anew.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

USUAL_ROWS = 64  # A hint for the layout. Any number of rows works with it.
WORTH_A_COPY = 64  # Uses of a weight, after which laying it out has about repaid itself.


@dataclass
class _Kept:
    weight: Tensor  # The originals are held, so that their addresses are not used again.
    bias: Tensor | None
    uses: int = 0
    laid_out: Tensor | None = None


_laid_out: ContextVar[dict[Any, _Kept] | None] = ContextVar("laid_out", default=None)


@contextmanager
def fixed_weights() -> Iterator[None]:
    """No weight changes in here, so passes without gradients may keep their own copies."""
    kept = _laid_out.get()
    token = _laid_out.set({} if kept is None else kept)
    try:
        yield
    finally:
        _laid_out.reset(token)


def keeps_weights(x: Tensor) -> bool:
    """Whether `linear` would use a copy of the weight that it has made before."""
    return _suits_onednn(x) and not torch.is_grad_enabled() and _laid_out.get() is not None


def linear(
    x: Tensor,
    weight: Tensor,  # If it is stored in fewer bits than the input, it is widened.
    bias: Tensor | None = None,
    added: Callable[[], Tensor] | None = None,  # To the weight; only where it `keeps_weights`.
) -> Tensor:
    if not x.numel():
        return x.new_empty(*x.shape[:-1], len(weight))
    casting = torch.is_autocast_enabled(x.device.type) and x.dtype != torch.float64
    dtype = torch.get_autocast_dtype(x.device.type) if casting else x.dtype
    if keeps_weights(x) and (kept := _laid_out.get()) is not None:
        key = weight.data_ptr(), weight.shape, bias is None or bias.data_ptr(), dtype, not added
        entry = kept.get(key) or kept.setdefault(key, _Kept(weight, bias))
        entry.uses += 1
        # Where it must be copied anyway, the layout comes free.
        if entry.laid_out is None and (added or weight.dtype != dtype or entry.uses > WORTH_A_COPY):
            whole = (weight + added() if added else weight).to(dtype)
            entry.laid_out = torch.ops.mkldnn._reorder_linear_weight(whole, USUAL_ROWS)
        if entry.laid_out is None and not weight.is_contiguous():
            return F.linear(x, weight, bias)
        chosen = weight if entry.laid_out is None else entry.laid_out
        return _product(x.to(dtype), chosen, None if bias is None else bias.to(dtype))
    if _suits_onednn(x) and dtype == torch.float32:
        return _Product.apply(x, weight, bias)
    return F.linear(x, weight if casting else weight.to(dtype), bias)


def _suits_onednn(x: Tensor) -> bool:
    return x.is_cpu and x.dtype in (torch.float32, torch.bfloat16) and _has_onednn()


@cache
def _has_onednn() -> bool:
    """Its two operators are private to PyTorch, so a release may drop or change them."""
    if not (
        torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
    ):
        return False
    x = torch.arange(6, dtype=torch.float32, device="cpu").view(2, 3)
    try:
        with torch.autocast("cpu", enabled=False):
            laid_out = torch.ops.mkldnn._reorder_linear_weight(x, USUAL_ROWS)
            return all(torch.equal(_product(x, weight), x @ x.T) for weight in (x, laid_out))
    except AttributeError, RuntimeError:
        return False


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if weight.requires_grad else None, weight)
        return _product(x, weight.float(), bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (of_x, of_weight, of_bias) = ctx.saved_tensors, ctx.needs_input_grad
        rows = gradient.reshape(-1, len(weight))
        return (
            _product(gradient, weight.float().T) if of_x else None,
            _product(rows.T, x.reshape(len(rows), -1).T) if of_weight else None,
            rows.sum(0) if of_bias else None,
        )
