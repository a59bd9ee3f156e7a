"""An offline Messages API that signs thinking and checks it, for tests of a harness. See docs/testing.md."""

from ptlint.runtime.breaks import Break
from ptlint.testing.api import OfflineApi
from ptlint.testing.replies import Failure, Reply, compaction, redacted_thinking, text, thinking, tool_use

__all__ = [
    "Break",
    "Failure",
    "OfflineApi",
    "Reply",
    "compaction",
    "redacted_thinking",
    "text",
    "thinking",
    "tool_use",
]
