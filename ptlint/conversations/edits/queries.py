"""Library calls that give or keep a history's newest messages only, or give them in another order."""

import re
from collections.abc import Iterator

from ptlint.facts.describe import text_of
from ptlint.facts.records import Call, Field, Mapping, Value
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Graph
from ptlint.knowledge.senders import HISTORY_WINDOWS

_NEWEST_ROWS_IN_SQL = re.compile(r"\bdesc\s+limit\b", re.IGNORECASE)
_DESCENDING = re.compile(r"desc|, -1|\(\W-")  # as SQLAlchemy, MongoDB and Django spell it
_TRIMS = r"ltrim\(|\$slice|DELETE FROM|delete from"
_DELETES_OLD_ROWS = re.compile(r"delete\s+from\s+(\w+).*\b(limit|offset)\b", re.IGNORECASE | re.DOTALL)
_STORED_ORDER = re.compile(r"id|time|date|creat|index|seq|order|\bts\b|pos")
_AFTER_FIRST_MEMBER = re.compile(r"(: *\([^,]*),.*", re.DOTALL)  # of a tuple that a lambda gives


def takes_newest(graph: Graph, call: Call, frame: Frame | None) -> bool:
    match call:
        case Call(spelled=name) if name in HISTORY_WINDOWS:
            return "first" not in graph.strings(call.keywords, frame)
        case Call(spelled="lrange", arguments=[_, start, _]) if text_of(start).startswith("-"):
            return True
    chain = _chained_calls(call)
    if any(each.spelled == "limit" and _DESCENDING.search(text_of(each) + text_of(call)) for each in chain):
        return True
    texts = (text for each in chain for argument in each.arguments for text in graph.strings(argument, frame))
    return any(map(_NEWEST_ROWS_IN_SQL.search, texts))


def trims_of(graph: Graph, load: Call) -> Iterator[Call]:
    """The calls beside a query that drop the oldest entries of the list, table or collection that it reads."""
    for body in graph.project.bodies_matching(_TRIMS, [load.place.function.module.source]):
        yield from (call for call in body.calls if any(_trims(graph, call, each) for each in _chained_calls(load)))


def _trims(graph: Graph, call: Call, load: Call) -> bool:
    match call, load:
        case Call(spelled="ltrim", arguments=[key, *_]), Call(spelled="lrange", arguments=[read, *_]):
            return text_of(key) == text_of(read)
        case Call(spelled="update_one", function=Field(base=written)), Call(function=Field(base=read)):
            return text_of(written) == text_of(read) and "$slice" in text_of(call)
        case Call(spelled="execute", arguments=[statement, *_]), Call(spelled="execute", arguments=[query, *_]):
            tables = {found[1] for text in graph.strings(statement, None) if (found := _DELETES_OLD_ROWS.search(text))}
            return any(tables.intersection(text.split()) for text in graph.strings(query, None))
    return False


def _chained_calls(last: Call) -> list[Call]:
    """Each call of `a().b().c()`, and of a statement that one of them runs."""
    match last:
        case (
            Call(function=Field(base=Call() as earlier))
            | Call(spelled="exec" | "execute" | "scalars", arguments=[Call() as earlier])
        ):
            return [last, *_chained_calls(earlier)]
    return [last]


def reorders(sort_keywords: Mapping | None) -> bool:
    """Whether a sort goes by something other than the order in which the messages were stored."""
    key = sort_keywords.entries.get("key") if sort_keywords else None
    return key is not None and not is_stored_order(key)


def is_stored_order(key: Value) -> bool:
    return bool(_STORED_ORDER.search(_AFTER_FIRST_MEMBER.sub(r"\1", text_of(key))))
