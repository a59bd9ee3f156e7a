"""Source text edited by position, so that all else in a file stays as its author wrote it."""
