"""Training, evaluation and export of the models. `jobs` is the way in."""
