"""What ptlint knows of the outside world, as data."""
