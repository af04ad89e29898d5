"""Where a model comes from: each source has its keys, and builds, loads and exports it."""
