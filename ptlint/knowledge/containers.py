"""Where libraries keep the project's objects and data, and how they give them back."""

import re
from functools import cache

_HOLDER = re.compile(
    r"(?:\(\)\.(?:app|context|ctx|deps|obj|screen|state)|\.session_state|^(?:flask|quart)\.(?:g|current_app))$"
)

# Class methods that make an instance from data.
PARSING_METHODS = frozenset({"model_validate", "model_validate_json", "parse_obj", "parse_raw"})

# Calls that read a file or a database, as opposed to a reply.
LOADING_CALL = re.compile(
    r"a?(open|read_text|read_bytes|readlines|execute|exec|fetch_?(all|one|many|row|val)?|find_one|lrange|hget(all)?"
    r"|xrange|scalars|get_item|get_object)"
)

_Writes = dict[str, tuple[int | None, tuple[str, ...]]]
_MONGO_WRITES: _Writes = {"insert_one": (0, ()), "replace_one": (1, ()), "update_one": (1, ("$set",))}

# For each read of a document store: the calls that write there, which argument has the document, and under what key.
DOCUMENT_STORES: dict[str, _Writes] = {
    "get_item": {"put_item": (None, ())},
    "find": _MONGO_WRITES,
    "find_one": _MONGO_WRITES,
}

# How a query for an ORM's rows ends.
ROW_QUERIES = frozenset({"all", "exec", "filter", "order_by", "scalars"})

# Dicts that are kept on disk.
SHELVES = frozenset({"diskcache.Cache()", "shelve.open()", "sqlitedict.SqliteDict()"})

SAVING_NAME = re.compile(r"(?<![a-z])(save|persist|store|write|append|flush|checkpoint)")
NOT_FOR_RESUMING = re.compile(r"export|share|report|audit|debug|trace|log(?!_?(file|manager))|transcript")


@cache
def holds_objects(dotted: str) -> bool:
    """Whether the attributes of a library's value can be anything, as those of `request.app.state` can."""
    return not dotted.startswith("?") and bool(_HOLDER.search(dotted))
