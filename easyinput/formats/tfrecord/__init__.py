"""TFRecord files of Examples, with one row or many in each record."""
