"""Works out which request a block answers, for captures that do not hold the responses.

A block is bound when it is first replayed. If an unanswered request equals its prefix, that request made it. If none
does, either the prefix was edited at once or the capture began later: the most similar unanswered request is then taken
as a guess, which is withdrawn if that request turns out to have another answer.
"""

import pickle
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import takewhile
from typing import Any, NamedTuple

from ptlint.runtime.check import Check
from ptlint.runtime.diagnosis import word_overlap
from ptlint.runtime.ledger import Context, Ledger, Summary
from ptlint.runtime.prompt import Item

_COMPACTIONS_TRIED = 64
_RECENT_REQUESTS = 32  # how far back a request is looked for by its wording
_ADJACENT_REQUESTS = 3
_ITEMS_COMPARED = 16
_SUMMARY_WORDS = re.compile(
    r"summar|recap|digest|so far|earlier|previous|prior|history|context|memory|notes|omitted|truncated|compact|condens",
    re.IGNORECASE,
)
_SCHEMA = """
    CREATE TABLE requests (
        number INTEGER PRIMARY KEY, prefix BLOB, head BLOB, previous BLOB, last_item BLOB, state INTEGER, context BLOB
    );
    CREATE INDEX by_prefix ON requests (prefix, state, head, previous);
    CREATE INDEX unanswered_by_prefix ON requests (prefix) WHERE state = 0;
    CREATE INDEX by_previous ON requests (previous) WHERE state = 0;
    CREATE INDEX by_last_item ON requests (last_item, head) WHERE state = 0;
    CREATE TABLE compactions (number INTEGER PRIMARY KEY, answered INTEGER, summary BLOB);
    CREATE TABLE guesses (signature BLOB PRIMARY KEY, request INTEGER, is_firm INTEGER);
    CREATE TABLE adopted (signature BLOB PRIMARY KEY);
"""


class State(IntEnum):
    UNANSWERED = 0
    GUESSED = 1
    ANSWERED = 2
    RESPONSE_CAPTURED = 3


class Guess(NamedTuple):
    origin: Context
    is_firm: bool  # a guess that is not firm stands only if no request is missing from the capture


class Origins:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._database = ledger, ledger.database
        self._database.executescript(_SCHEMA)
        self.is_complete = True  # no sign so far that requests are missing from the capture
        self.first_in_file = 1
        self._has_max_tokens = False

    def add(self, check: Check, response_captured: bool) -> None:
        """Note a request as the possible maker of blocks that are yet to be seen."""
        request, prompt = check.request, check.prompt
        if request.generates and not self._has_max_tokens:
            # Bodies without `max_tokens` prove to have been token counts, not requests cut down for a log.
            self._has_max_tokens = True
            self._database.execute("DELETE FROM requests")
        if request.compacts:
            if not response_captured:
                row = (request.number, pickle.dumps(check.new_summary()))
                self._database.execute("INSERT INTO compactions VALUES (?, 0, ?)", row)
        elif request.generates or not self._has_max_tokens:
            context, last_item = check.context(), prompt.items[-1].digest if prompt.items else b""
            state = State.RESPONSE_CAPTURED if response_captured else State.UNANSWERED
            keys = (context.prefix, b"".join(context.head), context.previous, last_item)
            self._database.execute(
                "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?)",
                (request.number, *keys, state, pickle.dumps(context)),
            )

    def bind_new_blocks(self, check: Check) -> None:
        items = check.prompt.items
        if (block := check.prompt.compaction) and block.signature and check.summary is None:
            self._ledger.bind_summary(block, self._find_summary(check))
        thinking = [position for position, item in enumerate(items) if item.is_thinking and item.signature]
        previous, resumed = b"", False
        for position in thinking:
            if self._is_new(check, position):
                start, end = self._reply_around(items, position)
                may_guess = not resumed and end > thinking[-1]
                resumed |= not self._bind_reply(check, range(start, position + 1), end, previous, may_guess)
            previous = items[position].signature

    def guess_stands(self, signature: bytes) -> bool | None:
        """None if the block's origin was not guessed."""
        query = "SELECT state, is_firm FROM guesses JOIN requests ON number = request WHERE signature = ?"
        row = self._database.execute(query, (signature,)).fetchone()
        return row[0] == State.GUESSED and bool(row[1] or self.is_complete) if row else None

    def _is_new(self, check: Check, position: int) -> bool:
        binding = self._ledger.binding(check.prompt.items[position].signature)
        if binding is None:
            return True
        if binding.context.request >= self.first_in_file:
            return False
        # Separate runs against a mock repeat its signatures, so this file's own request comes first.
        start, _ = self._reply_around(check.prompt.items, position)
        own = self._with_prompt(check.prompt.prefixes[start], State.UNANSWERED, check)
        return own is not None and own.request >= self.first_in_file

    def _reply_around(self, items: Sequence[Item], position: int) -> tuple[int, int]:
        """The run of assistant blocks, as far as it has no thinking that this file has shown before."""

        def belongs(index: int) -> bool:
            item = items[index]
            known = self._ledger.binding(item.signature) if item.is_thinking else None
            is_known = known is not None and known.context.request >= self.first_in_file
            return item.role in ("assistant", "tools") and item.kind != "compaction" and not is_known

        before = sum(1 for _ in takewhile(belongs, range(position - 1, -1, -1)))
        return position - before, position + 1 + sum(1 for _ in takewhile(belongs, range(position + 1, len(items))))

    def _bind_reply(self, check: Check, starts: range, end: int, previous: bytes, may_guess: bool) -> bool:
        """Bind a reply that begins at one of `starts`. False if it is taken to be older than the capture."""
        items, head, start = check.prompt.items, _head_key(check), starts[0]
        places = [(place, prefixes[place]) for prefixes in _views(check) for place in reversed(starts)]
        for place, prefix in places:
            for state in (State.UNANSWERED, State.GUESSED):
                same = "prefix = ? AND state = ? AND head = ? AND previous = ?"
                if origin := self._request(same, prefix, state, head, previous) or self._with_prompt(
                    prefix, state, check
                ):
                    self._settle(origin, State.ANSWERED, items[place:end])
                    return True
        if start > 0 and self._starts_unasked(check, items[start - 1]):
            self._adopt(check, start, end, previous)
            return True
        for place, prefix in places:
            if origin := self._request("prefix = ? AND state = 0", prefix):  # under another `system` or `tools`
                self._guess(Guess(origin, is_firm=True), items[place:end])
                return True
        for guess in self._guesses(check, start, previous) if may_guess else ():
            if (guess.is_firm or self.is_complete) and not self._skips_a_request(guess.origin, check, start):
                self._guess(guess, items[start:end])
                return True
        if may_guess and self._with_prompt(check.prompt.prefixes[start], State.RESPONSE_CAPTURED, check):
            return True  # the response is known and did not hold this block, which the check will say
        self.is_complete = False
        self._adopt(check, start, end, previous)
        return False

    def _starts_unasked(self, check: Check, before: Item) -> bool:
        """Whether a reply can follow `before` with no request that ends there."""
        summary = check.summary
        return before.is_thinking or (before.kind == "compaction" and not (summary and summary.covered))

    def _guesses(self, check: Check, start: int, previous: bytes) -> Iterator[Guess]:
        """Unanswered requests that may have been edited into this prefix, the most likely first."""
        prompt, head = check.prompt, _head_key(check)
        sent = [item for item in prompt.items[:start] if not item.is_thinking]
        question = _last_question(sent)
        if previous and (origin := self._request("previous = ? AND state = 0", previous)):
            yield Guess(origin, is_firm=not self._is_adopted(previous))
        if question and (
            origin := self._request("last_item = ? AND head = ? AND state = 0", question[-1].digest, head)
        ):
            yield Guess(origin, is_firm=question[-1].kind == "tool_result" or len(question) == len(sent) > 1)
        query = "SELECT context FROM requests WHERE number > ? AND +state = 0 ORDER BY number DESC"
        rows = self._database.execute(query, (check.request.number - _RECENT_REQUESTS,)).fetchall()
        recent: list[Context] = [pickle.loads(row) for (row,) in rows]
        endings = {origin: self._ledger.items(origin.prefix, last=_ITEMS_COMPARED) for origin in recent}
        asked = {origin: _last_question(ending) for origin, ending in endings.items()}
        overlap = {origin: word_overlap(_wording(asked[origin]), _wording(question)) for origin in recent}
        for origin in sorted(recent, key=lambda origin: -overlap[origin]):
            if overlap[origin] >= (0.5 if origin.head == prompt.head else 0.9):
                yield Guess(origin, is_firm=question == sent and asked[origin] == endings[origin])
        # Nothing of the request is left: its turns were dropped or summarised, or its attachment was replaced.
        opening_is_known = self._with_prompt(prompt.prefixes[start], State.ANSWERED, check) is not None
        reads_as_summary = _SUMMARY_WORDS.search(_wording(sent[:3])) is not None
        for origin in recent:
            distance = check.request.number - origin.request
            follows_side_request = distance > 1 and recent[0].head != prompt.head
            summarised = asked[origin] != endings[origin] and (reads_as_summary or follows_side_request)
            had_attachment = any(item.kind in ("image", "document") for item in asked[origin])
            is_replaced = distance <= _ADJACENT_REQUESTS and (summarised or had_attachment)
            if origin.head == prompt.head and (not sent or opening_is_known or is_replaced):
                yield Guess(origin, is_firm=not sent)

    def _is_adopted(self, signature: bytes) -> bool:
        return bool(self._database.execute("SELECT 1 FROM adopted WHERE signature = ?", (signature,)).fetchone())

    def _skips_a_request(self, origin: Context, check: Check, start: int) -> bool:
        """Whether the history only grew since `origin`, by a turn that the capture does not hold."""
        prefixes, items = check.prompt.prefixes[: start + 1], check.prompt.items
        return origin.prefix in prefixes and any(
            item.role == "assistant" for item in items[prefixes.index(origin.prefix) : start]
        )

    def _settle(self, origin: Context, state: State, reply: Sequence[Item]) -> None:
        self._database.execute("UPDATE requests SET state = ? WHERE number = ?", (state, origin.request))
        self._ledger.bind_reply(origin, reply)

    def _guess(self, guess: Guess, reply: Sequence[Item]) -> None:
        self._settle(guess.origin, State.GUESSED, reply)
        rows = [(item.signature, guess.origin.request, guess.is_firm) for item in reply if item.is_thinking]
        self._database.executemany("INSERT OR REPLACE INTO guesses VALUES (?, ?, ?)", rows)

    def _adopt(self, check: Check, start: int, end: int, previous: bytes) -> None:
        """Take a reply to be valid where it first appears."""
        request, prompt = check.request, check.prompt
        self._ledger.keep_prompt(prompt)
        here = Context(request.number, request.model, b"", prompt.head, prompt.root, prompt.prefixes[start], previous)
        self._ledger.bind_reply(here, prompt.items[start:end])
        rows = [(item.signature,) for item in prompt.items[start:end] if item.is_thinking]
        self._database.executemany("INSERT OR IGNORE INTO adopted VALUES (?)", rows)

    def _find_summary(self, check: Check) -> Summary:
        query = "SELECT answered, summary FROM compactions ORDER BY number DESC LIMIT ?"
        rows = [(answered, pickle.loads(row)) for answered, row in self._database.execute(query, (_COMPACTIONS_TRIED,))]
        rows.sort(key=lambda row: (row[0], row[1].head != check.prompt.head))
        fitting = (summary for _, summary in rows if self._meets_kept_turns(summary, check))
        unanswered = (summary for answered, summary in rows if not answered)
        not_captured = Summary(0, "", check.prompt.head, "", {})
        found: Summary = next(fitting, None) or next(unanswered, not_captured)
        self._database.execute("UPDATE compactions SET answered = 1 WHERE number = ?", (found.request,))
        return found

    def _meets_kept_turns(self, summary: Summary, check: Check) -> bool:
        items = check.prompt.items
        position = next((index for index, item in enumerate(items) if item.is_thinking), None)
        if position is None:
            return False
        views = [check.prefixes_from(covered) for covered in summary.covered.values()]
        if binding := self._ledger.binding(items[position].signature):
            return any(view[position] == binding.context.prefix for view in views)
        start, _ = self._reply_around(items, position)
        return any(self._request("prefix = ? AND state = 0", view[start]) for view in views)

    def _request(self, condition: str, *values: Any, order: str = "number DESC") -> Context | None:
        """An index must give the rows in `order`, or a capture of many like requests takes quadratic time."""
        query = f"SELECT context FROM requests WHERE {condition} ORDER BY {order} LIMIT 1"
        row = self._database.execute(query, values).fetchone()
        return pickle.loads(row[0]) if row else None

    def _with_prompt(self, prefix: bytes, state: State, check: Check) -> Context | None:
        condition = "prefix = ? AND state = ? AND head = ?"
        return self._request(condition, prefix, state, _head_key(check), order="previous DESC, number DESC")


def _head_key(check: Check) -> bytes:
    return b"".join(check.prompt.head)


def _views(check: Check) -> Iterator[list[bytes]]:
    """The prompt's prefixes as sent, and as they were before each compaction."""
    yield check.prompt.prefixes
    if summary := check.summary:
        yield from map(check.prefixes_from, summary.covered.values())


def _last_question(items: Sequence[Item]) -> list[Item]:
    """What follows the last reply."""
    return list(takewhile(lambda item: item.role != "assistant", reversed(items)))[::-1]


def _wording(items: Sequence[Item]) -> str:
    blocks = (item.block for item in items)
    return " ".join(str(block.get("text") or block.get("tool_use_id") or "") for block in blocks)
