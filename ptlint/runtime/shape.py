"""Faults that show in one request alone: beta values, `block_binding`, and where system messages may stand."""

from collections.abc import Iterator

from ptlint.knowledge import api
from ptlint.runtime.breaks import Change
from ptlint.runtime.request import Request, blocks_of, objects_in


def refused_setting(request: Request) -> Change | None:
    return _missing_beta(request) or _invalid_binding(request) or _refused_system_message(request)


def _features(request: Request) -> Iterator[tuple[str, str]]:
    """Each use of a feature that needs a beta value, with its path."""
    if request.binding is not None:
        yield "block_binding", "thinking.block_binding"
    for key in ("compaction", "context_management"):
        if request.body.get(key):
            yield key, key
    for index, message in enumerate(request.body["messages"]):
        for key in ("clear_at", "output_config"):
            if message.get(key) is not None:
                yield key, f"messages.{index}.{key}"
        for position, block in enumerate(blocks_of(message.get("content"))):
            if block["type"] == "compaction":
                yield "compaction_block", f"messages.{index}.content.{position}"
            elif block["type"] in ("tool_addition", "tool_removal"):
                for part in objects_in(block):
                    if part.get("type") in ("tool_addition", "tool_removal", "tool_definition", "mcp_toolset"):
                        yield part["type"], f"messages.{index}.content.{position}"


def _missing_beta(request: Request) -> Change | None:
    if request.betas is None:
        return None
    for feature, path in _features(request):
        if feature == "mcp_toolset":
            later = [beta for beta in request.betas if beta.startswith("mcp-client-") and beta > api.MCP_CLIENT_BETA]
            accepted = (api.MCP_CLIENT_BETA, *later)
        else:
            accepted = api.FEATURE_BETAS[feature]
        if request.betas.isdisjoint(accepted):
            return Change("PTL601", f"`{feature.removesuffix('_block')}` needs the beta value `{accepted[0]}`", path)
    return None


def _invalid_binding(request: Request) -> Change | None:
    binding, path = request.binding, "thinking.block_binding"
    if binding is None:
        return None
    if not isinstance(binding, dict) or binding.keys() - {api.MISMATCH_KEY}:
        return Change("PTL602", f"`block_binding` is an object whose only key is `{api.MISMATCH_KEY}`", path)
    if binding.get(api.MISMATCH_KEY) not in (None, *api.MISMATCH_BEHAVIORS):
        return Change("PTL602", f'`{api.MISMATCH_KEY}` is "error" or "drop_block"', f"{path}.{api.MISMATCH_KEY}")
    accepted = api.binding_thinking_types(request.model)
    if request.body["thinking"].get("type") not in accepted:
        return Change("PTL602", f"this model takes `block_binding` with {' or '.join(accepted)} thinking only", path)
    return None


def _refused_system_message(request: Request) -> Change | None:
    if api.refuses_system_messages(request.model):
        for index, message in enumerate(request.body["messages"]):
            if message["role"] == "system":
                return Change("PTL606", "this model refuses system messages in `messages`", f"messages.{index}.role")
    return None


def broken_tool_round(request: Request) -> Change | None:
    """The first place at which a `tool_use` and its `tool_result` do not meet."""
    messages = request.body["messages"]
    waiting: dict[str, str] = {}
    for index, message in enumerate(messages):
        role, blocks = message["role"], blocks_of(message.get("content"))
        if waiting and role == "system":
            return Change("PTL606", "a system message stands between a `tool_use` and its result", f"messages.{index}")
        for position, block in enumerate(blocks):
            path = f"messages.{index}.content.{position}"
            if block["type"] == "tool_use":
                waiting[str(block.get("id"))] = path
            elif block["type"] in ("compaction", "fallback"):
                waiting.clear()
            elif block["type"] == "tool_result" and waiting.pop(str(block.get("tool_use_id")), None) is None:
                compacted = index > 0 and any(part.get("type") == "compaction" for part in objects_in(messages))
                code = "PTL309" if compacted else "PTL302" if index == 0 else "PTL301"
                return Change(code, "a `tool_result` has no `tool_use` before it", path)
        if waiting and role == "user" and (index + 1 == len(messages) or messages[index + 1]["role"] == "assistant"):
            break
    if not waiting:
        return None
    path = next(iter(waiting.values()))
    if request.compacts:
        return Change("PTL309", "the history is compacted between a `tool_use` and its result", path)
    return Change("PTL301", "a `tool_use` has no `tool_result` after it", path)
