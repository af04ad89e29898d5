"""Caption metrics and their tokenizer. Nothing here imports torch."""
