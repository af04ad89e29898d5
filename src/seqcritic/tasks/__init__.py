"""The kinds of work: each reads its data, learns its vocabulary and writes its outputs."""
