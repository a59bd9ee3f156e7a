"""Stage 1: which files make up the project, their text, and its configuration."""
