"""Our linear layer against PyTorch's, on each of its paths."""

from functools import cache

import pytest
import torch
from torch.nn import functional as F

from seqcritic.models.linear import WORTH_A_COPY, _has_onednn, fixed_weights, linear


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("shape", [(1, 5), (3, 7, 5), (0, 5)])
def test_values_and_gradients_equal_pytorchs(shape, transposed):
    torch.manual_seed(0)
    x, stored, bias = (torch.randn(s, requires_grad=True) for s in (shape, (5, 5), (5,)))
    weight = stored.T if transposed else stored
    expected, found = F.linear(x, weight, bias), linear(x, weight, bias)
    torch.testing.assert_close(found, expected)
    if x.numel():
        pull = torch.randn_like(expected)
        grads = (torch.autograd.grad(y, (x, stored, bias), pull) for y in (found, expected))
        torch.testing.assert_close(*grads)
    with torch.no_grad(), fixed_weights():
        for _ in range(WORTH_A_COPY + 2):
            torch.testing.assert_close(linear(x, weight, bias), expected)
            torch.testing.assert_close(linear(x, weight), F.linear(x, weight))


def test_a_kept_copy_does_not_outlive_a_change():
    x, weight = torch.ones(2, 4), torch.ones(3, 4).bfloat16()
    for value in (4, 8):
        with torch.no_grad(), fixed_weights():
            assert linear(x, weight).unique().tolist() == [value]
        weight += 1


@pytest.mark.parametrize("operator", ["_linear_pointwise", "_reorder_linear_weight"])
def test_the_plain_product_serves_without_the_private_operators(operator, monkeypatch):
    def gone(*_):
        raise AttributeError(operator)

    x, weight = torch.randn(3, 5), torch.randn(4, 5)
    monkeypatch.setattr(torch.ops.mkldnn, operator, gone)
    monkeypatch.setattr("seqcritic.models.linear._has_onednn", cache(_has_onednn.__wrapped__))
    with torch.no_grad(), fixed_weights():
        for _ in range(WORTH_A_COPY + 2):
            torch.testing.assert_close(linear(x, weight), F.linear(x, weight))
