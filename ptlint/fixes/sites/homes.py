"""Gives a conversation a new piece of state, which is born with its history and lives as long."""

import ast

from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.roles import Role
from ptlint.facts.outline import Class, Module
from ptlint.facts.records import Field, Global, Items, Mapping, Value
from ptlint.fixes.editing.borrowing import borrow, need_import
from ptlint.fixes.editing.brackets import call_lines
from ptlint.fixes.editing.code import Code
from ptlint.fixes.editing.patch import Patch
from ptlint.fixes.editing.syntax import is_reference
from ptlint.fixes.refusal import expect, only, require
from ptlint.flow.slots import Slot

_SERIALISERS = ("asdict", "astuple", "__dict__", "__slots__", "vars")


def add_state(
    conversation: Conversation,
    patch: Patch,
    store: Value,
    name: str,
    helper: str,
    changes: dict[str, str] | None = None,
) -> str:
    """An instance of the helper class beside the stored history. Returns it as the store's function spells it."""
    slots = _slots_of(conversation, store)
    _require_one_home(conversation, slots)
    if not slots:
        code, birth = patch.code(store), _birth(conversation, store)
        name = patch.fresh_name(code, code.scope(birth.syntax), name)
        patch.after(code, _assignment(code, birth), f"{name} = {borrow(patch, code, helper, changes)}()")
        return name
    slot = slots[0]
    require(not _is_taken(conversation, slot, name), "a free name")
    code = patch.code(slot.owner if isinstance(slot.owner, Module) else slot.owner.module)
    maker = borrow(patch, code, helper, changes)
    if isinstance(slot.owner, Module):
        require(isinstance(store, Global) and patch.code(store) is code, "a variable of this module")
        default = only(conversation.graph.slots.defaults(slot), "first value")
        patch.after(code, _assignment(code, default), f"{name} = {maker}()")
        return name
    _add_attribute(conversation, patch, slot, name, maker)
    holder = expect(store.syntax, ast.Attribute).value
    require(is_reference(holder), "an object by name")
    return f"{patch.code(store).of(holder)}.{name}"


def _require_one_home(conversation: Conversation, slots: list[Slot]) -> None:
    """A history that is loaded or passed in may outlive the state, which would then start over."""
    history = conversation.history
    require(not history.loads and not any(map(history.is_unknown, history.of(Role.HISTORY))), "a history made here")
    kept = {flow.value.identity for flow in history.with_past if isinstance(flow.value, Slot) and not flow.path}
    require(kept == {slot.identity for slot in slots} and len(kept) <= 1, "one place where the history is kept")


def _slots_of(conversation: Conversation, store: Value) -> list[Slot]:
    if not isinstance(store, Field | Global):
        return []
    sources = conversation.graph.sources.direct(store, (), None)
    by_name = [source.value for source in sources if isinstance(source.value, Slot) and not source.path]
    return list(conversation.graph.slots.read_by(store)) or by_name


def _is_taken(conversation: Conversation, slot: Slot, name: str) -> bool:
    if isinstance(slot.owner, Module):
        return slot.owner.source in conversation.graph.project.holding(name)
    return any(name in cls.attributes or name in cls.methods for cls in conversation.graph.names.relatives(slot.owner))


def _birth(conversation: Conversation, store: Value) -> Value:
    """The one display that makes a local history."""
    sends = [send for send in conversation.history.route.sends.values() if send.function is store.place.function]
    require(sends and not any(send.parameters or send.outlives for send in sends), "a history that this function owns")
    births = {birth for send in sends for birth in send.births if isinstance(birth, Items | Mapping)}
    first = min(require(births, "a birth"), key=lambda birth: birth.order)
    require(all(set(first.place.guards()) <= set(send.call.place.guards()) for send in sends), "a birth on every path")
    return expect(first, Value)


def _assignment(code: Code, value: Value) -> ast.stmt:
    statement = code.statement(value.syntax)
    require(isinstance(statement, ast.Assign | ast.AnnAssign), "an assignment")
    return statement


def _add_attribute(conversation: Conversation, patch: Patch, slot: Slot, name: str, maker: str) -> None:
    owner = expect(slot.owner, Class)
    code = patch.code(owner.module)
    require(not any(map(code.has_word, _SERIALISERS)), "an object that is not saved attribute by attribute")
    if "__init__" not in owner.methods:
        _add_field(patch, code, owner, name, maker)
        return
    statement, receiver = constructor_line(conversation, patch, slot)
    patch.after(code, statement, f"{receiver}.{name} = {maker}()")


def constructor_line(conversation: Conversation, patch: Patch, slot: Slot) -> tuple[ast.stmt, str]:
    """The statement in `__init__` that gives an attribute its first value, and that method's `self`."""
    constructor = require(expect(slot.owner, Class).methods.get("__init__"), "a constructor")
    writes = (each for each in conversation.graph.slots.assignments(slot) if each.place.function is constructor)
    write = only(writes, "assignment in the constructor")
    require(all(guard.early for guard in write.place.guards()) and not write.place.loops, "an assignment on every path")
    return patch.code(write).statement(write.syntax), require(write.target.name, "a receiver")


def _add_field(patch: Patch, code: Code, owner: Class, name: str, maker: str) -> None:
    syntax = expect(owner.statements.syntax, ast.ClassDef)
    require(any("dataclass" in code.of(each) for each in syntax.decorator_list), "a dataclass")
    last = [each for each in syntax.body if isinstance(each, ast.AnnAssign)][-1]
    field = (
        "dataclasses.field" if "dataclasses" in code.module.imports else need_import(patch, code, "dataclasses.field")
    )
    settings = f"default_factory={maker}", "init=False", "repr=False", "compare=False"
    patch.after(code, last, *call_lines(code, last, f"{name}: {maker} = {field}", *settings))
