"""`init --join`: the tables beside the rows, and their keys."""
