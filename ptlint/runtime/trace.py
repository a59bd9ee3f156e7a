"""Checks the requests of captures in order, and keeps the breaks until the last line has had its say."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

from ptlint.knowledge.api import runs_check
from ptlint.runtime.breaks import Break
from ptlint.runtime.capture import Entry, Malformed, read_entries, unwrap
from ptlint.runtime.check import Check
from ptlint.runtime.ledger import Ledger
from ptlint.runtime.origins import Origins
from ptlint.runtime.prompt import digest
from ptlint.runtime.request import InvalidRequest, read_request

MAX_MALFORMED_IN_A_ROW = 20

_SCHEMA = """
    CREATE TABLE places (number INTEGER PRIMARY KEY, file INTEGER, line INTEGER);
    CREATE TABLE found (identity BLOB UNIQUE, file INTEGER, line INTEGER, signature BLOB, repeats INTEGER, what BLOB);
"""


class Place(NamedTuple):
    file: str
    line: int


class Found(NamedTuple):
    place: Place
    what: Break | Malformed
    origin: Place | None = None
    repeats: int = 0  # later requests with the very same break
    inferred: bool = False  # the request that it is compared with was chosen by similarity


@dataclass
class Totals:
    requests: int = 0
    replayed: int = 0  # thinking blocks
    checked: int = 0
    skipped: int = 0  # blocks that the model called cannot read
    on_older_models: int = 0  # requests
    accepted_drops: int = 0  # requests


class Trace:
    def __init__(self, model: str | None = None) -> None:
        self.totals = Totals()
        self._model = model
        self._files: list[str] = []
        self._ledger = Ledger()
        self._origins = Origins(self._ledger)
        self._database = self._ledger.database
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._ledger.close()

    def read(self, name: str, stream: IO[bytes]) -> None:
        self._files.append(name)
        self._origins.first_in_file = self.totals.requests + 1
        in_a_row = 0
        for entry in read_entries(stream):
            malformed = entry if isinstance(entry, Malformed) else self._try_entry(entry)
            in_a_row = in_a_row + 1 if malformed else 0
            if malformed:
                self._origins.is_complete = False
                gives_up = in_a_row == MAX_MALFORMED_IN_A_ROW
                self._keep(None, entry.line, b"", malformed._replace(ends_file=malformed.ends_file or gives_up))
                if gives_up:
                    return

    def findings(self) -> Iterator[Found]:
        query = "SELECT file, line, signature, repeats, what FROM found ORDER BY rowid"
        for file, line, signature, repeats, stored in self._database.execute(query):
            what, guess_stands = pickle.loads(stored), self._origins.guess_stands(signature)
            if guess_stands is not False:
                origin = self._place(what.origin) if isinstance(what, Break) and what.origin else None
                yield Found(Place(self._files[file], line), what, origin, repeats, inferred=bool(guess_stands))

    def _try_entry(self, entry: Entry) -> Malformed | None:
        try:
            self._check_entry(entry)
        except InvalidRequest as error:
            return Malformed(entry.line, f"it is not a Messages API request ({error})")
        except RecursionError:
            return Malformed(entry.line, "it is nested too deeply")
        return None

    def _check_entry(self, entry: Entry) -> None:
        exchange, totals = unwrap(entry.value), self.totals
        request = read_request(exchange.body, totals.requests + 1, exchange.betas, model=self._model)
        check = Check(self._ledger, request)
        totals.requests += 1
        self._database.execute(
            "INSERT INTO places VALUES (?, ?, ?)", (request.number, len(self._files) - 1, entry.line)
        )
        if request.continues_thread:
            return
        self._origins.bind_new_blocks(check)
        outcome = check.outcome
        totals.replayed += outcome.replayed
        totals.checked += outcome.checked
        totals.skipped += len(outcome.skipped)
        totals.on_older_models += not runs_check(request.model)
        for found in check.breaks():
            if found.is_accepted_remedy:
                totals.accepted_drops += 1
                continue
            signature = check.prompt.items[outcome.mismatches[0].position].signature if found.origin else b""
            self._keep(digest(repr((signature, found.change, found.effect))), entry.line, signature, found)
        if exchange.reply:
            check.bind_reply(
                exchange.reply["content"], self._model or str(exchange.reply.get("model") or request.model)
            )
        if not exchange.failed:
            self._origins.add(check, response_captured=exchange.reply is not None)

    def _keep(self, identity: bytes | None, line: int, signature: bytes, what: Break | Malformed) -> None:
        self._database.execute(
            "INSERT INTO found VALUES (?, ?, ?, ?, 0, ?) ON CONFLICT (identity) DO UPDATE SET repeats = repeats + 1",
            (identity, len(self._files) - 1, line, signature, pickle.dumps(what)),
        )

    def _place(self, number: int) -> Place:
        file, line = self._database.execute("SELECT file, line FROM places WHERE number = ?", (number,)).fetchone()
        return Place(self._files[file], line)
