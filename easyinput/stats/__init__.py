"""Measurements of an input."""
