"""Facts about the Claude API: block types, beta values and which models do what."""

import re
from functools import lru_cache

THINKING_TYPES = frozenset({"thinking", "redacted_thinking"})
BLOCK_TYPES = THINKING_TYPES | {"text", "image", "document", "tool_use", "tool_result"}

BINDING_BETA = "thinking-binding-controls-2026-08-01"
CLEAR_AT_BETA = "mid-conversation-system-clear-at-2026-08-21"
COMPACTION_BETA = "compact-2026-09-04"
CONTEXT_MANAGEMENT_BETA = "context-management-2025-06-27"
INLINE_TOOLS_BETA = "inline-tools-2026-09-15"
MCP_CLIENT_BETA = "mcp-client-2026-09-15"  # an inline `mcp_toolset` needs this one, or a later `mcp-client-*`
MESSAGE_EFFORT_BETA = "mid-conversation-output-config-2026-07-01"
THRESHOLD_COMPACTION_BETA = "compact-2026-01-12"
TOOL_REFERENCES_BETA = "mid-conversation-tool-changes-2026-07-01"

# Each feature with the beta values that switch it on, the preferred one first.
FEATURE_BETAS = {
    "block_binding": (BINDING_BETA,),
    "clear_at": (CLEAR_AT_BETA,),
    "compaction": (COMPACTION_BETA,),
    "compaction_block": (COMPACTION_BETA, THRESHOLD_COMPACTION_BETA),
    "context_management": (CONTEXT_MANAGEMENT_BETA, THRESHOLD_COMPACTION_BETA),
    "output_config": (MESSAGE_EFFORT_BETA,),
    "tool_addition": (INLINE_TOOLS_BETA, TOOL_REFERENCES_BETA),
    "tool_definition": (INLINE_TOOLS_BETA,),
    "tool_removal": (INLINE_TOOLS_BETA, TOOL_REFERENCES_BETA),
}

MISMATCH_KEY = "prefix_mismatch_behavior"
MISMATCH_BEHAVIORS = ("error", "drop_block")

# The first version of each family that runs the check.
CHECK_FLOOR = {"fable": (5, 1), "haiku": (5, 5), "mythos": (5, 2), "opus": (5, 5), "sonnet": (5, 5)}
ADAPTIVE_ONLY_BINDING = {("haiku", (5, 5)), ("sonnet", (5, 5))}
ACCOUNT_BOUND = {("haiku", (5, 5)), ("sonnet", (5, 5))}

# Who reads whom on the Claude API: from this version of a family on, only these families, from these versions, read
# its thinking. Within a family the newest row comes first. Thinking older than every row is read by all.
READERS = {
    ("fable", (5, 1)): {"fable": (5, 1), "mythos": (5, 1)},
    ("fable", (5, 0)): {"fable": (5, 0), "mythos": (5, 0)},
    ("haiku", (5, 5)): {"haiku": (5, 5), "opus": (5, 5), "sonnet": (5, 5)},
    ("mythos", (5, 1)): {"fable": (5, 1), "mythos": (5, 1)},
    ("mythos", (5, 0)): {"fable": (5, 0), "mythos": (5, 0)},
    ("opus", (5, 5)): {"fable": (5, 1), "mythos": (5, 1), "opus": (5, 5)},
    ("opus", (5, 0)): {"fable": (5, 0), "mythos": (5, 0), "opus": (5, 0)},
    ("sonnet", (5, 5)): {"opus": (5, 5), "sonnet": (5, 5)},
}

_FAMILY_FIRST = re.compile(r"claude-([a-z]+)-(\d{1,2})(?!\d)(?:[-.](\d{1,2})(?!\d))?")
_VERSION_FIRST = re.compile(r"claude-(\d)(?:[-.](\d)(?!\d))?(?:-([a-z]+))?")


@lru_cache(maxsize=256)
def model_version(model: str) -> tuple[str, tuple[int, int]] | None:
    """The family and version in a model id of any platform."""
    if found := _FAMILY_FIRST.search(model):
        return found[1], (int(found[2]), int(found[3] or 0))
    if found := _VERSION_FIRST.search(model):
        return found[3] or "opus", (int(found[1]), int(found[2] or 0))
    return None


def runs_check(model: str) -> bool:
    """Whether the model binds thinking to its prefix. An unknown id is taken to be a newer one."""
    known = model_version(model)
    return known is None or known[1] >= CHECK_FLOOR.get(known[0], (5, 1))


@lru_cache(maxsize=256)
def reads_thinking_of(reader: str, writer: str) -> bool:
    """Whether one model reads the thinking of another. An unknown id is taken to read, and be read by, all."""
    reading, writing = model_version(reader), model_version(writer)
    if reading is None or writing is None or reading[0] not in CHECK_FLOOR:
        return True
    for (family, since), readers in READERS.items():
        if writing[0] == family and writing[1] >= since:
            return reading[0] in readers and reading[1] >= readers[reading[0]]
    return True


def binds_to_account(model: str) -> bool:
    return model_version(model) in ACCOUNT_BOUND


def refuses_system_messages(model: str) -> bool:
    known = model_version(model)
    return known is not None and (known[1] < (4, 8) or known == ("sonnet", (5, 0)))


def binding_thinking_types(model: str) -> tuple[str, ...]:
    """The values of `thinking.type` with which the model accepts `block_binding`."""
    return ("adaptive",) if model_version(model) in ADAPTIVE_ONLY_BINDING else ("adaptive", "enabled")
