"""Given outputs against references, with no model: from files or lists to a scorer."""
