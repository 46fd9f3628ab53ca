"""Stages that add negative rows."""
