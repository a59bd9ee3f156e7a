"""The form of the message that tells the model how a prompt has changed."""

from ptlint.conversations.conversation import Conversation
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.shapes import entries_of
from ptlint.conversations.timing.changes import Change
from ptlint.facts.records import Items
from ptlint.fixes.sites.stores import require_system_messages
from ptlint.fixes.sites.trust import is_trusted


def role_of_notes(conversation: Conversation, changes: list[Change]) -> str:
    if not is_trusted(conversation, changes):
        return "user"
    require_system_messages(conversation)
    return "system"


def wording_of_notes(conversation: Conversation, role: str) -> dict[str, str]:
    """What makes the helper's notes look like the project's own messages of that role."""
    if role == "system":
        return {}
    changes = {'== "system"': '== "user"', '"role": "system"': '"role": "user"'}
    if _has_only_block_lists(conversation):
        append = "            messages.append("
        changes |= {
            append: f'            content = [{{"type": "text", "text": note}}]\n{append}',
            '"content": note': '"content": content',
        }
    return changes


def _has_only_block_lists(conversation: Conversation) -> bool:
    history, graph = conversation.history, conversation.graph
    users = [(flow, each) for flow, each in history.built(Role.MESSAGE) if history.role_of(each, flow.frame) == "user"]
    contents = [
        origin.value
        for flow, each in users
        if "content" in entries_of(graph, each)
        for origin in graph.origins(each, ("content",), flow.frame)
    ]
    return bool(contents) and all(isinstance(content, Items) for content in contents)
