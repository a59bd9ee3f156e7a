"""Agent frameworks: the functions that they run for each request, and their own parts that edit one."""

from collections.abc import Mapping
from typing import NamedTuple

Paths = Mapping[str, tuple[tuple[str, ...], ...]]


class Hook(NamedTuple):
    """Where a hook has each part of the request: in its result, or in what it gives to its last parameter."""

    parts: Paths
    wraps: bool = False
    is_kept: bool = False  # its messages replace the stored history


def _returns(part: str, is_kept: bool = False) -> Hook:
    return Hook({part: ((),)}, is_kept=is_kept)


PROMPT_HOOK, TOOLS_HOOK, HISTORY_HOOK = _returns("system"), _returns("tools"), _returns("messages", is_kept=True)

_MODEL_REQUEST: Paths = {
    "messages": (("messages",),),
    "system": (("system_message",), ("system_prompt",)),
    "tools": (("tools",),),
}
_REQUEST_CONTEXT: Paths = {
    "messages": (("messages",),),
    "system": (("model_request_parameters", "instruction_parts"),),
    "tools": (("model_request_parameters", "function_tools"),),
}

# By the name of the method or decorator.
LANGCHAIN_HOOKS = {
    "wrap_model_call": Hook(_MODEL_REQUEST, wraps=True),
    "awrap_model_call": Hook(_MODEL_REQUEST, wraps=True),
    "modify_model_request": Hook(_MODEL_REQUEST),
    "dynamic_prompt": PROMPT_HOOK,
    # These return what is to be added, so only a change that they make in place is an edit.
    **dict.fromkeys(("before_model", "abefore_model", "after_model", "aafter_model"), Hook({"messages": ()})),
    **dict.fromkeys(("before_agent", "abefore_agent", "after_agent", "aafter_agent"), Hook({"messages": ()})),
}
PYDANTIC_AI_HOOKS = {
    "wrap_model_request": Hook(_REQUEST_CONTEXT, wraps=True),
    "before_model_request": Hook(_REQUEST_CONTEXT),
    "prepare_model_request": Hook(_REQUEST_CONTEXT),
    "process_history": HISTORY_HOOK,
    "prepare_tools": TOOLS_HOOK,
    "get_tools": TOOLS_HOOK,
    "get_instructions": PROMPT_HOOK,
    "instructions": PROMPT_HOOK,
}
# Functions that are handed over: to a class or method of this name, or under this keyword.
PYDANTIC_AI_TAKERS = {
    **dict.fromkeys(("ProcessHistory", "HistoryProcessor"), HISTORY_HOOK),
    **dict.fromkeys(("PrepareTools", "PreparedToolset", "FilteredToolset", "prepared", "filtered"), TOOLS_HOOK),
    "instructions": PROMPT_HOOK,
}
PYDANTIC_AI_KEYWORDS = {"instructions": PROMPT_HOOK, "history_processors": HISTORY_HOOK, "prepare_tools": TOOLS_HOOK}

LANGCHAIN_PACKAGES = ("langchain", "langgraph", "deepagents")
LANGCHAIN_AGENTS = ("create_agent", "create_deep_agent", "create_react_agent")
LANGCHAIN_PROMPT_KEYWORDS = ("system_prompt", "prompt", "instructions", "state_modifier")
# Of `create_react_agent`. A prompt function returns the whole list of messages.
LANGGRAPH_HOOK_KEYWORDS = {
    "prompt": Hook({"messages": ((),)}),
    "state_modifier": Hook({"messages": ((),)}),
    "pre_model_hook": Hook({"messages": (("llm_input_messages",),)}),
}
LASTING_CHECKPOINTER = r"checkpoint[._](?:sqlite|postgres|redis|mongodb|mysql|aws|duckdb)"

# LangChain's own middleware, with the rule that each breaks. That of deepagents removes the kept turns' thinking.
EDITING_MIDDLEWARE = {
    "SummarizationMiddleware": ("PTL303", "puts a summary before recent turns that still hold their thinking"),
    "ContextEditingMiddleware": ("PTL305", "clears tool results that were already sent"),
    "LLMToolSelectorMiddleware": ("PTL202", "picks `tools` anew for each request, by the latest user message"),
}

# What a hook can read from its arguments that differs from one request to the next.
PER_REQUEST_FIELDS = frozenset({"messages", "run_step", "usage", "retry", "todos", "remaining_steps"})
STEP_FUNCTION = r"a?(?:before|after|wrap)_(?:model|tool)\w*"
TURN_FUNCTION = r"a?before_agent"
TOOL_DECORATORS = frozenset({"tool", "tool_plain"})
STATE_UPDATE = rf"Command\(|def {STEP_FUNCTION}\("
