"""From a reader's batches of NumPy columns to what a framework takes."""
