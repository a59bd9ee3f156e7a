"""Where libraries keep objects that belong to the project."""

import re
from functools import cache

_HOLDER = re.compile(
    r"(?:\(\)\.(?:app|context|ctx|deps|obj|screen|state)|\.session_state|^(?:flask|quart)\.(?:g|current_app))$"
)


@cache
def holds_objects(dotted: str) -> bool:
    """Whether the attributes of a library's value can be anything, as those of `request.app.state` can."""
    return not dotted.startswith("?") and bool(_HOLDER.search(dotted))
