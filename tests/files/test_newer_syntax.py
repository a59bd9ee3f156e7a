import ast

import pytest
from workspace import CUT, CUT_LINE, FAULTY

from ptlint.files.newer_syntax import parse_newer_syntax

# New syntax, and old syntax that means the same to the analysis.
EQUIVALENTS = [
    ("type Pair[T = int] = tuple[T, T]", "Pair = tuple[T, T]"),
    ("type É=int", "É = int"),
    ("async def f[T: (int, str), *Ts, **P](x: T): g(x)", "async def f(x: T): g(x)"),
    ("def f[\n    T,  # é\n] (x): pass", "def f(x): pass"),
    ("class A[T]: x = 1", "class A: x = 1"),
    ("class A[T](B[T], k=v): pass", "class A(B[T], k=v): pass"),
    ('x = f"é{a["b"]!r:>{width}}\\n{{{c}}}"', "x = f\"é{a['b']!r:>{width}}\\n{{{c}}}\""),
    ('x = f"{f"{a}"}{b, c}"', "x = f\"{f'{a}'}{b, c}\""),
    ('x = f"{\n    (a)  # why\n}{b\n}"', 'x = f"{a}{b}"'),
    ('x = ("a"  # é\n     rf"{b["c"]}\\d")', "x = f\"a{b['c']}\\\\d\""),
    ('x = t"now {now()}"', 'x = f"now {now()}"'),
    ("try: a\nexcept B, c.D, (E): f", "try: a\nexcept (B, c.D, E): f"),
    ("lazy from a import b", "pass; from a import b"),
]


@pytest.mark.parametrize(("new", "old"), EQUIVALENTS)
def test_meaning_and_positions_are_kept(new, old):
    source = f"{new}; after = é(1)\n"
    tree = parse_newer_syntax(source)
    assert ast.unparse(tree) == ast.unparse(ast.parse(f"{old}; after = é(1)"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            assert ast.get_source_segment(source, node) == node.id


@pytest.mark.parametrize("copies", [1, 5])
def test_many_new_statements_among_old_ones(copies):
    prompt = 'PROMPT = """\ntype A = int\nwords\n"""\n@decorator\ndef old(): pass\n'
    new, old = ("".join(f"{prompt}{pair[side]}\n" for pair in EQUIVALENTS * copies) for side in (0, 1))
    assert ast.unparse(parse_newer_syntax(new)) == ast.unparse(ast.parse(old))


def test_a_new_string_with_lines_at_the_margin():
    tree = parse_newer_syntax('x = 1\ny = f"""\nwords {a["""b"""]}\nmore\n"""\nz = 2\n')
    assert ast.unparse(tree) == ast.unparse(ast.parse("x = 1\ny = f'\\nwords {a[\"b\"]}\\nmore\\n'\nz = 2"))


def test_unpacking_in_a_comprehension():
    assert ast.unparse(parse_newer_syntax("x = [*a.b for a in c]")) == "x = [*a.b for a in c]"


def test_findings_in_a_file_with_newer_syntax(workspace):
    workspace.write({"old.py": FAULTY.replace(CUT, f"x = f'{{d[\"é\"]}}'; {CUT}")})
    newer = FAULTY.replace("def chat(", "def chat[T](").replace(CUT, f'x = f"{{d["é"]}}"; {CUT}')
    workspace.write({"new.py": newer + "y = {**a for a in b}\n"})
    new, old = workspace.report()
    assert new["location"] == old["location"]
    assert (new["code"], new["location"]["row"]) == ("PTL302", CUT_LINE)
