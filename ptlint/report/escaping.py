"""Keeps users' text from acting on a terminal or on a CI runner."""


def printable(text: str) -> str:
    """One line, with control and direction characters spelled out, and no `##[command]` of a CI runner."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
    return text.replace("##[", r"##\x5b").replace("##vso[", r"##vso\x5b")
