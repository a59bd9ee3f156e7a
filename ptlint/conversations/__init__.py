"""Stage 4: the requests to Claude, and what is true of the values that reach them."""
