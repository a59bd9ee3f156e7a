"""Stage 3: how values move between functions, classes and modules, found on demand."""
