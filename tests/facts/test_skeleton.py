"""Parsing bodies on demand gives the tree that parsing the whole file gives."""

import ast
from pathlib import Path

import pytest

import ptlint
from ptlint.facts.skeleton import Skeleton
from ptlint.files.source import NotAnalysable, SourceFile

LAYOUTS = {
    "methods": "class A:\n  def f(self):\n    return 1  # one\n\n  # next\n  async def g(self):\n    await b\n",
    "long header": "def f(\n    a,\n    b=(1, 2),\n) -> int:\n    return a\nx = f(1)",
    "aligned header": "def f(a,\n      b):\n    def g():\n        return a\n    return g\n",
    "one line": "def f(): ...\nif f:\n    x = 1\n",
    "string further left": 'def f():\n    return """\nwords\ndef g():\n    h()\n"""\ndef k():\n    return 2\n',
    "definition in a string": 'CODE = """\ndef g():\n    return 1\n\nprint(g())\n"""\n',
    "quotes in a string": 'def f():\n    return \'"""\'\ndef g():\n    return \'"""\'\n',
    "bracket further left": "def f():\n    return [\n1,\n]\n",
    "comment further left": "def f():\n    a = 1\n# b = 2\n    return 'é', a\n",
    "string that ends like a comment": 'def f():\n    return """\n    # words"""\n',
    "class in a class": "class A:\n  class B:\n    def f(s):\n      a\n  def g(s):  # why\n    b\n  def h(s): c\n",
    "two strings further left": 'def f():\n  a = """\nx\n"""\n  b = """\ny\n"""\n  def g():\n    c\n',
    "tabs": "def f():\n\treturn 1\nclass A:\n\tdef g(self):\n\t\treturn 2\n",
    "branches": "try:\n    import a\nexcept ImportError:\n    def a():\n        return None\n",
    "own source": Path(ptlint.__file__).with_name("analysis.py").read_text(encoding="utf-8"),
}


def skeleton_of(text):
    return Skeleton(SourceFile("/project/app.py", text.encode()))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_filled_tree_has_the_same_nodes_and_positions(layout):
    skeleton = skeleton_of(LAYOUTS[layout])
    skeleton.fill_all()
    whole = ast.parse(LAYOUTS[layout])
    assert ast.dump(skeleton.tree, include_attributes=True) == ast.dump(whole, include_attributes=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_header_is_read_before_its_body(layout):
    def headers(tree, read):
        found = [read(node) for node in tree.body if isinstance(node, ast.FunctionDef)]
        return [(ast.dump(each.args), each.returns and ast.dump(each.returns)) for each in found]

    skeleton = skeleton_of(LAYOUTS[layout])
    assert headers(skeleton.tree, skeleton.header_of) == headers(ast.parse(LAYOUTS[layout]), lambda node: node)


def test_only_the_body_asked_for_is_parsed():
    skeleton = skeleton_of("def good():\n    return 1\ndef bad():\n    return (\n")
    good, bad = skeleton.tree.body
    skeleton.fill(good)
    assert ast.unparse(good) == "def good():\n    return 1"
    with pytest.raises(NotAnalysable, match="syntax error"):
        skeleton.fill(bad)
