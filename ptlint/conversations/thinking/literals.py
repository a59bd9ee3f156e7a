"""The dicts and records that a function spells out."""

from ptlint.facts.records import Body, Call, Const, Mapping, Value

# What projects call their own class for a tool call's block.
CALL_CLASSES = tuple(
    f"Tool{noun}{form}"
    for noun in ("Use", "Call")
    for form in ("Block", "InputBlock", "OutputBlock", "ContentBlock", "Part", "Content")
)


def literals_in(body: Body) -> list[Value]:
    starts = [*body.calls, *body.bound_values(), *(write.value for write in body.writes), body.result]
    found = dict.fromkeys(filter(None, starts))
    pending = list(found)
    for value in pending:
        operands = [*value.arguments, *value.keywords.operands()] if isinstance(value, Call) else value.operands()
        fresh = [each for each in dict.fromkeys(operands) if each not in found]
        found.update(dict.fromkeys(fresh))
        pending += fresh
    return [each for each in pending if isinstance(each, Mapping | Call)]


def spelled_entries(made: Value) -> dict[str, Value]:
    mapping = made.keywords if isinstance(made, Call) else made
    return mapping.entries if isinstance(mapping, Mapping) else {}


def has_literal(made: Value, key: str, text: str) -> bool:
    given = spelled_entries(made).get(key)
    return isinstance(given, Const) and given.value == text
