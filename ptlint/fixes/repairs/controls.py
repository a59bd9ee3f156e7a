"""PTL601 and 602: the missing beta value, and a `block_binding` whose intent is plain."""

import ast
import re
from difflib import get_close_matches

from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation
from ptlint.conversations.requests.request import Request
from ptlint.facts.records import Const
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.refusal import expect, only, require
from ptlint.fixes.repairs.repair import Offer
from ptlint.fixes.sites.settings import add_settings
from ptlint.knowledge.api import FEATURE_BETAS, MISMATCH_BEHAVIORS, MISMATCH_KEY

_MEANINGS = {
    "drop_block": r"drop(ped)?([-_ ]?(thinking)?[-_ ]?(blocks?)?)",
    "error": r"errors?|raise|fail|reject|strict",
}


def add_beta(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    request, features = expect(problem.subject, tuple)
    betas = list(dict.fromkeys(FEATURE_BETAS[feature][0] for feature in features))
    add_settings(conversation, patch, expect(request, Request), betas)
    return Offer("Add " + " and ".join(f"`{beta}`" for beta in betas), "the request opts in to a beta")


def correct_binding(conversation: Conversation, problem: Problem, patch: Patch) -> Offer:
    """Writes the whole setting anew around the one value that was meant."""
    value = expect(problem.fact, Const)
    code, node = patch.code(value), expect(value.syntax, ast.Constant)
    word = expect(value.value, str)
    meant = only((name for name, spellings in _MEANINGS.items() if re.fullmatch(spellings, word.lower())), "meaning")
    holder = code.parent(node)
    key = holder.keys[holder.values.index(node)] if isinstance(holder, ast.Dict) else None
    name = expect(key.value, str) if isinstance(key, ast.Constant) else None
    setting = f'{{"{MISMATCH_KEY}": "{meant}"}}'
    if name == "block_binding":
        patch.replace(code, node, code.quoted(setting))
    elif key and _is_in_thinking(holder):
        require(name == MISMATCH_KEY and "block_binding" not in code.of(holder), "no `block_binding` yet")
        patch.splice(code, code.start(key), code.end(node), code.quoted(f'"block_binding": {setting}'))
    elif key and name != MISMATCH_KEY and _is_binding(code, holder):
        require(len(expect(holder, ast.Dict).keys) == 1 and _is_like_key(name or ""), "one misspelt key")
        patch.splice(code, code.start(key), code.end(node), code.quoted(setting[1:-1]))
    else:
        require(word not in MISMATCH_BEHAVIORS, "a wrong value")
        patch.replace(code, node, code.quoted(f'"{meant}"'))
    risk = "thinking that no longer matches is then dropped without an error" if meant == "drop_block" else None
    return Offer(f"Set `block_binding.{MISMATCH_KEY}` to `{meant}`", risk)


def _is_in_thinking(holder: ast.AST) -> bool:
    return isinstance(holder, ast.Dict) and any(
        isinstance(key, ast.Constant) and key.value == "type" for key in holder.keys
    )


def _is_binding(code: Code, holder: ast.AST) -> bool:
    return _is_in_thinking(code.parent(holder)) or "binding" in code.of(code.statement(holder)).lower()


def _is_like_key(name: str) -> bool:
    return "mismatch" in name.lower() or bool(get_close_matches(name.lower(), [MISMATCH_KEY], cutoff=0.5))
