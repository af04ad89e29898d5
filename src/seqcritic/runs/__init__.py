"""The run folder: its manifest, its data's whereabouts, and older formats."""
