"""Outcomes of earlier runs, kept in the user's cache folder and found by the contents that they came from."""
