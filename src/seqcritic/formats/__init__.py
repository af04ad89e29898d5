"""Examples, and the layouts of data sets, outputs and ratings."""
