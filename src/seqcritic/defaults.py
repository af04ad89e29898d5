"""The defaults that a verb and its command share."""

DEMO_RUN = "runs/demo"
RESAMPLES = 10_000
RATERS = 3
HOST, PORT = "127.0.0.1", 8000
