"""A finished stage at work: generating, evaluating and exporting."""
