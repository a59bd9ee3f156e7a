"""What a project tells ptlint about code that no analysis can follow."""

from typing import NamedTuple


class DeclaredSender(NamedTuple):
    """A function that sends a request. Each argument is given by keyword, or by position from 0."""

    function: str  # dotted name, or its last parts
    messages: str | int = "messages"
    system: str | int | None = None
    tools: str | int | None = None


class Declarations(NamedTuple):
    senders: tuple[DeclaredSender, ...] = ()
    volatile: tuple[str, ...] = ()  # dotted names of functions, or their last parts
    stable: tuple[str, ...] = ()
