"""Training methods, their baselines and their losses."""
