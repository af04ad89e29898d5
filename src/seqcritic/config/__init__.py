"""The recipe: its schema, and its resolving from defaults, the start and the data."""
