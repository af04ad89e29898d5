"""Every file that we read or write. Nothing here imports torch."""
