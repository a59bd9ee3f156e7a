"""Changes that keep a harness's meaning keep its findings. Seeded, so that a failure repeats."""

import ast
import io
import random
import tokenize
from string import ascii_lowercase

import pytest
from rule_examples import example

from ptlint.knowledge.catalogue import RULES

CODES = [code for code in RULES if not code.startswith("PTL0")]


def renamed(source, chance):
    """Every assigned variable gets a meaningless name."""
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    fields = {
        id(name) for c in nodes if isinstance(c, ast.ClassDef) for s in c.body for name in ast.iter_child_nodes(s)
    }
    assigned = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    fixed = {node.id for node in assigned if id(node) in fields}
    fixed |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    fixed |= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    names = {
        name: "v" + "".join(chance.choices(ascii_lowercase, k=7)) for name in sorted({n.id for n in assigned} - fixed)
    }
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return ast.unparse(tree)


def reformatted(source, chance):
    """Other quotes and indentation, with line breaks and comments inside brackets."""
    source = ast.unparse(ast.parse(source))
    lines = source.split("\n")
    breaks, depth, strings = [], 0, 0
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        name = tokenize.tok_name[token.type]
        strings += (name == "FSTRING_START") - (name == "FSTRING_END")
        if token.type == tokenize.OP and not strings:
            depth += (token.string in "([{") - (token.string in ")]}")
            if depth and token.string in ("(", "[", "{", ",") and chance.random() < 0.4:
                breaks.append(token.end)
    for line, column in reversed(breaks):
        gap = chance.choice(["\n", "  # é\n", "\n\n  "])
        lines[line - 1] = lines[line - 1][:column] + gap + lines[line - 1][column:]
    return "\n".join(lines).replace("    ", chance.choice(["\t", "  "]))


@pytest.mark.parametrize("change", [renamed, reformatted])
@pytest.mark.parametrize("code", CODES)
def test_the_examples_on_the_rule_pages(workspace, code, change):
    def codes(source):
        workspace.write({"agent.py": source})
        return sorted(workspace.codes("--select=ALL", "--no-cache"))

    for heading in ("Faulty", "Corrected"):
        source = example(code, heading)
        expected = codes(source)
        for seed in range(3):
            changed = change(source, random.Random(seed))
            assert codes(changed) == expected, changed


HARNESS = """\
import anthropic
from datetime import datetime
{definitions}

def chat(client: anthropic.Anthropic, questions):
    messages, system, tools = [], "Be brief.", [{{"name": "read"}}, {{"name": "write"}}]
    for question in questions:
        messages.append({{"role": "user", "content": question}})
        reply = client.messages.create(model="claude-fable-5-1", system=system, tools=tools, messages=messages)
        content = reply.content
        {content}
        messages.append({{"role": "assistant", "content": content}})
        {other}
"""

# The variable, its new value, and the rules that may describe the change.
EDITS = [
    ("messages", "{0}[-10:]", {"PTL302"}),
    ("messages", "{0}[:2] + {0}[-10:]", {"PTL301"}),
    ("system", "f'It is {{datetime.now()}}.'", {"PTL101", "PTL102"}),
    ("content", "[block for block in {0} if block.type in ('text', 'tool_use')]", {"PTL402"}),
    ("messages", "list({0})", set()),
    ("content", "[block.model_dump() for block in {0}]", set()),
]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("variable", "value", "codes"), EDITS)
def test_moving_an_edit_into_helpers(workspace, variable, value, codes, seed):
    def found(expression, definitions=""):
        statements = {"content": "", "other": ""}
        statements["content" if variable == "content" else "other"] = f"{variable} = {expression}"
        workspace.write({"agent.py": HARNESS.format(definitions=definitions, **statements)})
        return workspace.codes()

    inline = found(value.format(variable))
    assert len(inline) == bool(codes)
    assert set(inline) <= codes

    chance = random.Random(seed)
    definitions, body = "", value.format("value")
    for level in range(chance.randint(1, 3)):
        if chance.random() < 0.5:
            definitions += f"def step{level}(value):\n    return {body}\n"
            name, body = f"step{level}", f"step{level}(value)"
        else:
            definitions += f"class Step{level}:\n    def run(self, value):\n        out = {body}\n        return out\n"
            name, body = f"Step{level}", f"Step{level}().run(value=value)"
        if chance.random() < 0.5:
            workspace.write({f"helpers{level}.py": f"from datetime import datetime\n{definitions}"})
            definitions = f"from helpers{level} import {name}\n"
    assert found(body.replace("value)", f"{variable})"), definitions) == inline
