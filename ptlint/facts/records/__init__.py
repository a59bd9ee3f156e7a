"""The records that a function is lowered to: values, the writes made to them, and where each runs.

Local variables are gone: a name stands for the value last bound to it, and a `Choice` joins branches.
Records compare by identity.
"""

from ptlint.facts.records.body import Body, implied_by, implied_call, is_called
from ptlint.facts.records.core import Action, Const, Fact, Guard, Handler, Jump, Loop, Place, Value, Write, record
from ptlint.facts.records.values import (
    Call,
    Choice,
    Copy,
    Copying,
    Defined,
    Each,
    Field,
    Global,
    Imported,
    Index,
    Items,
    Mapping,
    Opaque,
    Operation,
    Option,
    Param,
    Position,
    Slice,
    Spread,
    Text,
)

__all__ = [
    "Action",
    "Body",
    "Call",
    "Choice",
    "Const",
    "Copy",
    "Copying",
    "Defined",
    "Each",
    "Fact",
    "Field",
    "Global",
    "Guard",
    "Handler",
    "Imported",
    "Index",
    "Items",
    "Jump",
    "Loop",
    "Mapping",
    "Opaque",
    "Operation",
    "Option",
    "Param",
    "Place",
    "Position",
    "Slice",
    "Spread",
    "Text",
    "Value",
    "Write",
    "implied_by",
    "implied_call",
    "is_called",
    "record",
]
