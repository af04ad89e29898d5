"""An objective, a baseline and a model of your own. From this folder:

seqcritic train DATA --recipe own_parts:Focal --set Focal.gamma=1 --out runs/focal
seqcritic train DATA --set self-critical.baseline=own_parts:Quantile --out runs/quantile
seqcritic train DATA --set model.kind=own_parts:GruCaptioner --out runs/gru
"""

import torch
from torch import nn

from seqcritic import (
    Baseline,
    Chunk,
    Estimate,
    Objective,
    PlainPolicy,
    references_of,
    token_log_probs,
)


class Focal(Objective):
    """Cross-entropy that counts a token for less, the likelier it already is."""

    def __init__(self, gamma: float = 2.0):  # A key of its stage.
        super().__init__()
        self.gamma = gamma

    def chunk(self, policy, batch, progress):
        policy.train()
        gold = references_of(policy, batch)
        log_probs, _ = token_log_probs(policy.teacher_force(policy.encode(batch), gold), gold)
        weights = (1 - log_probs.detach().exp()).clamp(min=0) ** self.gamma
        return Chunk(-(weights * log_probs).sum(), int(gold.lengths.sum()))


class Quantile(Baseline):
    """A quantile of the rewards of an input's other samples."""

    def __init__(self, q: float = 0.5):
        super().__init__()
        self.q = q

    def forward(self, rollout):
        rewards = rollout.rewards  # [inputs, samples]
        others = [rewards.roll(shift, 1) for shift in range(1, rewards.size(1))]
        return Estimate(torch.stack(others, 2).quantile(self.q, 2, keepdim=True))


class GruCaptioner(PlainPolicy):
    def __init__(self, tokenizer, features, feature_width, width: int = 128):
        super().__init__(tokenizer, nn.Linear(width, len(tokenizer)))
        self.features = features
        self.project = nn.Sequential(nn.LayerNorm(feature_width), nn.Linear(feature_width, width))
        self.embed = nn.Embedding(len(tokenizer), width)
        self.gru = nn.GRU(width, width, batch_first=True)

    def read(self, examples):  # To [inputs, width].
        regions = torch.from_numpy(self.features[examples]).to(self.embed.weight)
        return self.project(regions[:, 0])  # An image encoder's summary comes first.

    def hidden(self, memory, fed):  # To [rows, time, width].
        return self.gru(self.embed(fed) + memory[:, None])[0]
