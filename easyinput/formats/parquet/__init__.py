"""Parquet files. Only the columns that the config uses are read."""
