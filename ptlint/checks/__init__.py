"""Stage 5: the rules, each a small question put to a conversation."""

from collections.abc import Callable, Iterator

from ptlint.checks import advice, compaction, controls, frameworks, messages, openings, prefix, prompts, replies
from ptlint.checks.problem import Problem
from ptlint.conversations.conversation import Conversation

Check = Callable[[Conversation], Iterator[Problem]]

# About any request.
REQUEST_CHECKS: tuple[Check, ...] = (
    controls.missing_beta,
    controls.invalid_block_binding,
    controls.unmonitored_drop_block,
    controls.gateway_drops_controls,
    replies.reply_taken_apart,
    frameworks.known_edit,
    frameworks.changing_hook,
)

# About a conversation that can have a second request.
CONVERSATION_CHECKS: tuple[Check, ...] = (
    prefix.changing_system,
    prefix.changing_tools,
    prefix.differing_requests,
    prefix.hoisted_system_messages,
    messages.cut_history,
    openings.rerendered_opening,
    openings.rewritten_opening,
    prompts.other_prompt,
    messages.rewritten_messages,
    messages.mutable_urls,
    replies.empty_thinking_filtered,
    replies.block_types_filtered,
    replies.block_keys_stripped,
    replies.thinking_gap,
    replies.blocks_rearranged,
    replies.unsigned_thinking,
    compaction.compaction_mid_tool_round,
    compaction.compaction_model,
    compaction.compaction_seam,
    controls.mismatch_hidden,
    controls.system_message_misplaced,
)

# The same, for the rules that are off by default.
ADVICE_CHECKS: tuple[Check, ...] = (
    advice.thinking_discarded,
    advice.thinking_removed_on_model_switch,
    advice.switch_to_model_that_cannot_read,
    advice.effort_changed,
    advice.account_rotated,
)
