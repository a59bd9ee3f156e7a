"""What each signed block was bound to. Kept in a temporary SQLite file, so that memory stays flat."""

import pickle
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ptlint.runtime.prompt import START, Head, Item, Prompt, extended, running_digests

_CACHED_BINDINGS = 40_000
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -48000;
    CREATE TABLE texts (digest BLOB UNIQUE, text TEXT);
    CREATE TABLE prefixes (digest BLOB UNIQUE, parent BLOB, role TEXT, kind TEXT, path TEXT, item BLOB);
    CREATE TABLE bindings (signature BLOB UNIQUE, record BLOB);
    CREATE TABLE summaries (signature BLOB UNIQUE, record BLOB);
"""


class Context(NamedTuple):
    """Where a model stood when it began a block."""

    request: int
    model: str
    account: bytes
    head: Head
    root: bytes  # digest of the compaction block at which the prefix starts, or START
    prefix: bytes
    previous: bytes  # signature of the thinking block before


class Binding(NamedTuple):
    context: Context
    digest: bytes  # of the block as it was returned; empty if it was first seen with a key missing
    kind: str
    blank: bool  # a `thinking` block with no text


class Summary(NamedTuple):
    """An on-demand compaction."""

    request: int
    model: str
    head: Head
    last_role: str
    covered: dict[bytes, bytes]  # for each root from which thinking can still hold, the prefix that was summarised
    digest: bytes = b""  # of the block as it was returned


class Ledger:
    def __init__(self) -> None:
        # An empty name gives a private file that SQLite has already unlinked.
        self.database = sqlite3.connect("", check_same_thread=False)
        self.database.executescript(_SCHEMA)
        self._recent: dict[bytes, Binding] = {}

    def close(self) -> None:
        self.database.close()

    def binding(self, signature: bytes) -> Binding | None:
        if signature not in self._recent:
            if (stored := self._record("bindings", signature)) is None:
                return None
            self._keep_at_hand(signature, stored)
        return self._recent[signature]

    def summary(self, signature: bytes) -> Summary | None:
        stored: Summary | None = self._record("summaries", signature)
        return stored

    def bind_summary(self, block: Item, summary: Summary) -> None:
        self._store("summaries", block.signature, summary._replace(digest=block.digest))

    def bind_reply(self, context: Context, items: Iterable[Item]) -> None:
        """Bind the thinking among `items`, which a model wrote in this order from `context`."""
        root, prefix, previous = context.root, context.prefix, context.previous
        for item in items:
            if item.kind == "compaction":
                root, prefix, previous = item.digest, START, b""
            if not item.is_thinking:
                prefix = self._add_item(prefix, item)
            elif item.signature:
                here = context._replace(root=root, prefix=prefix, previous=previous)
                thought = item.block.get("thinking")
                is_whole = item.kind != "thinking" or thought is not None
                binding = Binding(here, item.digest if is_whole else b"", item.kind, thought == "")
                self._store("bindings", item.signature, binding)
                self._keep_at_hand(item.signature, binding)
                previous = item.signature

    def keep_prompt(self, prompt: Prompt) -> None:
        """Keep a prompt's text, to show later what it was."""
        texts = [(prompt.head.system, prompt.system), (prompt.head.tools, prompt.tools)]
        self.database.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", texts)
        self._keep_new_end(prompt.items, prompt.prefixes)

    def keep_items(self, prefix: bytes, items: Sequence[Item]) -> bytes:
        """Keep the items that follow a kept prefix; return the digest of the whole."""
        prefixes = running_digests(prefix, items)
        self._keep_new_end(items, prefixes)
        return prefixes[-1]

    def text(self, digest: bytes) -> str:
        return str(self.database.execute("SELECT text FROM texts WHERE digest = ?", (digest,)).fetchone()[0])

    def items(self, prefix: bytes, last: int | None = None) -> list[Item]:
        """The items of a kept prefix, or only the last few."""
        query = "SELECT parent, role, kind, path, text, item FROM prefixes p JOIN texts t ON t.digest = item"
        items: list[Item] = []
        while prefix != START and len(items) != last:
            prefix, *fields = self.database.execute(f"{query} WHERE p.digest = ?", (prefix,)).fetchone()
            items.append(Item(*fields))
        return items[::-1]

    def _keep_new_end(self, items: Sequence[Item], prefixes: Sequence[bytes]) -> None:
        for index in reversed(range(len(items))):
            if not items[index].is_thinking and not self._insert_item(prefixes[index], items[index]):
                return

    def _add_item(self, prefix: bytes, item: Item) -> bytes:
        self._insert_item(prefix, item)
        return extended(prefix, item)

    def _insert_item(self, prefix: bytes, item: Item) -> bool:
        row = (extended(prefix, item), prefix, item.role, _storable(item.kind), item.path, item.digest)
        is_new = self.database.execute("INSERT OR IGNORE INTO prefixes VALUES (?, ?, ?, ?, ?, ?)", row).rowcount > 0
        if is_new:
            self.database.execute("INSERT OR IGNORE INTO texts VALUES (?, ?)", (item.digest, item.text))
        return is_new

    def _keep_at_hand(self, signature: bytes, binding: Binding) -> None:
        if len(self._recent) >= _CACHED_BINDINGS:
            self._recent.clear()
        self._recent[signature] = binding

    def _store(self, table: str, signature: bytes, record: Binding | Summary) -> None:
        self.database.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", (signature, pickle.dumps(record)))

    def _record(self, table: str, signature: bytes) -> Any:
        row = self.database.execute(f"SELECT record FROM {table} WHERE signature = ?", (signature,)).fetchone()
        return pickle.loads(row[0]) if row else None


def _storable(text: str) -> str:
    """JSON can hold half a surrogate pair; SQLite cannot."""
    return text.encode(errors="replace").decode()
