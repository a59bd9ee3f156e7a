"""The calls that send a request to Claude."""
