"""A terminal agent that answers questions about a folder."""
