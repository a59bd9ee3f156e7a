"""The error that stops a run."""


class UsageError(Exception):
    """A mistake in the command, the configuration or the baseline. The message is written for the user."""


def nearest_hint(word: str, known: list[str]) -> str:
    """The end of an error message about a `word` that is not one of those `known`."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), spellings, n=1, cutoff=0.5)
    return f"; did you mean `{spellings[nearest[0]]}`?" if nearest else ""
