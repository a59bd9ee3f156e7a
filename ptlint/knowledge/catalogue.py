"""Every rule: its code, name, one-line advice and the link to its replacement pattern."""

from typing import NamedTuple

THINKING_PAGE = "https://platform.claude.com/docs/en/build-with-claude/preserved-thinking"
COMPACTION_PAGE = "https://platform.claude.com/docs/en/build-with-claude/compaction-thinking-blocks"

_INSTRUCTIONS = f"{THINKING_PAGE}#new-instructions"
_TOOL_CHANGES = f"{THINKING_PAGE}#tool-changes"
_CLIENT_COMPACTION = f"{THINKING_PAGE}#custom-compaction-on-the-client"
_AS_RETURNED = f"{THINKING_PAGE}#append-assistant-turns-exactly-as-returned"
_CONTROLS = f"{THINKING_PAGE}#preserved-thinking-controls"
_KEPT_THINKING = f"{COMPACTION_PAGE}#conditions-for-kept-thinking-to-stay-valid"


class Rule(NamedTuple):
    code: str
    name: str
    advice: str
    url: str | None

    @property
    def on_by_default(self) -> bool:
        return not self.code.startswith("PTL7")


_RULES = (
    Rule("PTL001", "not-analysed", "Mend the file, or exclude it", None),
    Rule("PTL002", "unused-suppression", "Remove the comment, or correct the rule that it names", None),
    Rule("PTL101", "volatile-system", "Render `system` once per conversation; append what changes as a new message", _INSTRUCTIONS),
    Rule("PTL102", "system-changed", 'Keep `system` as first sent; append new instructions as a `"role": "system"` message', _INSTRUCTIONS),
    Rule("PTL103", "system-message-hoisted", "Move only the leading system messages; leave later ones where they are", _INSTRUCTIONS),
    Rule("PTL104", "resume-rerenders-prefix", "Save `system` and `tools` with the history, and send the saved ones on resume", f"{THINKING_PAGE}#faq"),
    Rule("PTL201", "tools-mutated", "Keep `tools` as first sent; append `tool_addition` and `tool_removal` blocks", _TOOL_CHANGES),
    Rule("PTL202", "tools-rebuilt", "Build `tools` once per conversation; append `tool_addition` and `tool_removal` blocks", _TOOL_CHANGES),
    Rule("PTL203", "tools-withheld", 'Send the same `tools`, with `tool_choice={"type": "none"}`', _TOOL_CHANGES),
    Rule("PTL301", "history-cut", "Use server-side context editing or compaction, or remove the later turns' thinking for good", _CLIENT_COMPACTION),
    Rule("PTL302", "history-window", "Use compaction, or cut in steps and remove the kept turns' thinking at each cut", _CLIENT_COMPACTION),
    Rule("PTL303", "summary-keeps-tail", "Use on-demand compaction, keep the summary alone, or remove the kept turns' thinking", _CLIENT_COMPACTION),
    Rule("PTL304", "first-message-rerendered", "Render the opening context once; put changes in the newest turn", f"{THINKING_PAGE}#changing-context"),
    Rule("PTL305", "sent-message-edited", "Shorten content before its first send; later, use `context_management`", f"{THINKING_PAGE}#server-side-trimming"),
    Rule("PTL306", "transient-reminder", 'Leave it in the history, as a system message with `"clear_at": "next_user_message"`', f"{THINKING_PAGE}#per-turn-reminders"),
    Rule("PTL307", "history-reordered", "Add messages at the end only", f"{THINKING_PAGE}#what-counts-as-an-edit"),
    Rule("PTL308", "mutable-url-source", "Send the bytes as base64, or upload them and send the `file_id`", f"{THINKING_PAGE}#files-by-id"),
    Rule("PTL309", "compaction-mid-tool-round", "Append the tool results first, then compact", _KEPT_THINKING),
    Rule("PTL401", "empty-thinking-filtered", "Keep every thinking block; drop blank `text` blocks only", _AS_RETURNED),
    Rule("PTL402", "block-types-filtered", "Send the reply's `content` back as returned, unknown block types included", _AS_RETURNED),
    Rule("PTL403", "block-keys-stripped", "Copy each block whole, as with `block.to_dict()`", _AS_RETURNED),
    Rule("PTL404", "thinking-gap", "Remove thinking only from the oldest or the newest end, and for good", f"{THINKING_PAGE}#prefix-check"),
    Rule("PTL405", "blocks-rearranged", "Keep the reply's blocks in their order, unchanged", _AS_RETURNED),
    Rule("PTL406", "stream-loses-signature", "Open every block at `content_block_start` and keep `signature_delta`, or use `get_final_message()`", _AS_RETURNED),
    Rule("PTL407", "unsigned-thinking", "Send reasoning that Claude did not sign as a `text` block", f"{THINKING_PAGE}#switching-models"),
    Rule("PTL501", "compaction-prefix-differs", "Compact with the conversation's own `system`, `tools` and model", _KEPT_THINKING),
    Rule("PTL502", "compaction-seam-broken", "Put the kept turns directly after the compaction block, and send the block as returned", _KEPT_THINKING),
    Rule("PTL601", "missing-beta", "Add the beta value to `betas`, or to the `anthropic-beta` header", _CONTROLS),
    Rule("PTL602", "invalid-block-binding", 'Use `{"prefix_mismatch_behavior": "error"}` or `"drop_block"`, with adaptive thinking', _CONTROLS),
    Rule("PTL603", "unmonitored-drop-block", "Log the `input_transformations` of each reply", _CONTROLS),
    Rule("PTL604", "mismatch-hidden", "Log the error, then retry once with `drop_block` or with all thinking removed for good", f"{THINKING_PAGE}#handle-the-error-in-code"),
    Rule("PTL605", "gateway-drops-controls", "Forward `anthropic-beta` and the whole body, and return the whole reply", _CONTROLS),
    Rule("PTL606", "system-message-misplaced", "Append the system message after the tool results", _INSTRUCTIONS),
    Rule("PTL701", "thinking-discarded", "Store and send the reply's `content` as returned", _AS_RETURNED),
    Rule("PTL702", "reasoning-lost-on-model-switch", "Keep sending the full history; the API skips what a model cannot read", f"{THINKING_PAGE}#switching-models"),
    Rule("PTL703", "effort-changed", "Append a system message that carries the new `output_config`", f"{THINKING_PAGE}#effort-changes"),
    Rule("PTL704", "account-rotated", "Keep each conversation on one account", f"{THINKING_PAGE}#account-bound-thinking"),
)  # fmt: skip

RULES = {rule.code: rule for rule in _RULES}
