"""Every output of a toy model, to check searches against."""

from toy import example

EXAMPLES = [example(i) for i in range(6)]


def outputs(found):
    return [tuple(row) for row in found.sequences.tolist()]
