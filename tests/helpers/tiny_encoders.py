"""The sizes of small random vision models."""

SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}

VISION = {**SMALL, "image_size": 32, "patch_size": 8}

SQUARE = {"size": {"height": 32, "width": 32}}
