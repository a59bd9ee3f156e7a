"""The examples on the pages in rules/."""

import re
from pathlib import Path

PAGES = Path(__file__).parents[1] / "rules"


def example(code, heading):
    """The code under "Faulty" or "Corrected"."""
    page = (PAGES / f"{code}.md").read_text(encoding="utf-8")
    return re.search(rf"^## {heading}\n.*?^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1]


def marked_lines(source):
    """The line and code of each `# PTLnnn` comment."""
    lines = enumerate(source.splitlines(), start=1)
    return [(number, found[1]) for number, line in lines if (found := re.search(r"# (PTL\d{3})$", line))]
