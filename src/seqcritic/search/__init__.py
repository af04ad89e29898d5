"""Greedy, sampling and beam search over any policy."""
