"""Rewards of your own. From this folder: seqcritic train ... --reward rewards:brevity"""


def brevity(outputs, examples):
    """Needs no references: about ten words, and a proper end."""
    return [output.ended - abs(len(output.text.split()) - 10) / 10 for output in outputs]


def keywords(outputs, examples):
    """Reads another column of the data: the share of its words that the output uses."""
    scores = []
    for output, example in zip(outputs, examples, strict=True):
        wanted = example.columns["keywords"].lower().split()
        scores.append(sum(word in output.text.lower() for word in wanted) / len(wanted))
    return scores


def short_with_keywords(outputs, examples):
    """Each needs the other: alone, one earns a list of words and one a stock phrase."""
    pairs = zip(keywords(outputs, examples), brevity(outputs, examples), strict=True)
    return [used + brief for used, brief in pairs]
