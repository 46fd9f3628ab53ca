"""Other shapes for a batch: candidate lists, channels, split histories and packed blocks."""
