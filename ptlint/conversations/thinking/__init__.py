"""What becomes of a reply's thinking blocks."""
