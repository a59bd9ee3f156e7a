"""Stage 2: each module as a few plain records. The only stage that knows Python's syntax."""
