"""What a generated text is worth."""
