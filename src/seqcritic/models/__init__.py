"""The policy protocol, its models and the image encoders."""
