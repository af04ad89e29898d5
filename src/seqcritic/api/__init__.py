"""The verbs: each wires the parts below it together."""
