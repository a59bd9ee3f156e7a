"""Runs the Markdown suites in this folder.

Each `##` section is a project, and each fence one of its files: `app.py`, unless it starts with `# file: PATH`.
`# expect: CODES` marks a line that must get one of those codes, `# also:` another line that may get it instead,
and `warning` the severity. Nothing else may be reported. A section that says "Known gap." must still fail.
A file above the first section is part of each project that imports it.
"""

import re
from pathlib import Path

import pytest

from ptlint.analysis import analyse
from ptlint.files.declarations import Declarations
from ptlint.files.source import SourceFile
from ptlint.knowledge.catalogue import RULES

MARK = re.compile(r" *# (expect|also): (.*)")


def imported_from(preamble, section):
    fences = re.findall(r"(```python\n# file: (\w+)\.py\n.*?```)", preamble, re.DOTALL)
    return "".join(fence for fence, name in fences if re.search(rf"(from|import) {name}\b", section))


def sections():
    for suite in sorted(Path(__file__).parent.glob("*.md")):
        preamble, *parts = re.split(r"^## ", suite.read_text(encoding="utf-8"), flags=re.MULTILINE)
        for section in (part + imported_from(preamble, part) for part in parts):
            marks = [pytest.mark.xfail(strict=True)] if "\nKnown gap.\n" in section else []
            yield pytest.param(suite.stem, section, id=f"{suite.stem}: {section.splitlines()[0]}", marks=marks)


def project(section):
    sources, marks = [], []
    for code in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
        named = re.match(r"# file: (\S+)", code)
        path = f"/project/{named[1] if named else 'app.py'}"
        sources.append(SourceFile(path, MARK.sub("", code).encode()))
        lines = enumerate(code.splitlines(), start=1)
        marks += [(found[1], path, number, found[2]) for number, line in lines if (found := MARK.search(line))]
    return sources, marks


def is_at(finding, mark):
    _, path, line, codes = mark
    return finding.span.path == path and finding.span.line <= line <= finding.span.end_line and finding.code in codes


@pytest.mark.parametrize(("suite", "section"), list(sections()))
def test_reports_the_marked_lines_and_no_others(suite, section):
    sources, marks = project(section)
    findings = analyse(sources, Declarations()).findings
    left = [each for each in findings if suite == "advice" or RULES[each.code].on_by_default]
    alternatives = [mark for mark in marks if mark[0] == "also"]
    for mark in (mark for mark in marks if mark[0] == "expect"):
        found = next((each for each in left if any(is_at(each, place) for place in (mark, *alternatives))), None)
        assert found, f"nothing for {mark}; left: {left}"
        assert found.severity == "warning" or "warning" not in mark[3]
        left.remove(found)
    assert left == []


def test_every_rule_of_the_analysis_has_a_faulty_example():
    passing = [each.values[1] for each in sections() if not each.marks]
    expected = {code for text in passing for code in re.findall(r"# expect: (PTL\d+)", text)}
    assert expected == set(RULES) - {"PTL001", "PTL002"}
