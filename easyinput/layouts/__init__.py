"""Other shapes for a batch: candidate lists, channels, split histories, packed blocks and padding."""
