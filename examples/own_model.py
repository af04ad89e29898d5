"""Your own model, checked and then trained in your own loop. It learns to spell a word twice."""

import torch
from torch import nn

import seqcritic
from seqcritic import Example, PlainPolicy, Progress, SelfCritical, Vocabulary


class Gru(PlainPolicy):
    def __init__(self, tokenizer, width=32):
        super().__init__(tokenizer, nn.Linear(width, len(tokenizer)))
        self.embed = nn.Embedding(len(tokenizer), width)
        self.gru = nn.GRU(width, width, batch_first=True)

    def read(self, examples):  # To [inputs, width].
        ids = [torch.tensor(self.tokenizer.encode(example.source)) for example in examples]
        return torch.stack([self.embed(own).sum(0) for own in ids])

    def hidden(self, memory, fed):  # To [rows, time, width].
        return self.gru(self.embed(fed) + memory[:, None])[0]


def reward(outputs, examples):
    words = [output.text.split() for output in outputs]
    pairs = zip(words, examples, strict=True)
    return [own[:2].count(example.source) / max(len(own), 2) for own, example in pairs]


torch.manual_seed(0)
policy = Gru(Vocabulary(["cat", "dog", "owl"]))
examples = [Example(number, word) for number, word in enumerate(["cat", "dog", "owl"])]
seqcritic.check_policy(policy, examples)

objective = SelfCritical(reward, max_length=4, samples=16)
optimizer = torch.optim.Adam(policy.parameters(), lr=0.01)
for _ in range(80):
    optimizer.zero_grad()
    for chunk in objective(policy, policy.collate(examples), Progress()):
        (chunk.loss / chunk.count).backward()
    optimizer.step()
total, count = chunk.statistics["reward"]
print(f"Mean reward: {total / count:.0f} of 100")
