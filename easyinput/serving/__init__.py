"""Placeholders for requests, and SavedModels."""
