"""The Markdown page of each rule."""

from pathlib import Path

import ptlint


def page(code: str) -> str:
    package = Path(ptlint.__file__).parent
    shipped, in_checkout = package / "rules", package.parent / "rules"
    return ((shipped if shipped.is_dir() else in_checkout) / f"{code}.md").read_text(encoding="utf-8")


def description(code: str) -> str:
    """The first paragraph of the page, on one line."""
    paragraphs = (paragraph for paragraph in page(code).split("\n\n") if not paragraph.startswith("#"))
    return " ".join(next(paragraphs).split())
