"""The repairs of each rule. They are tried in order, and the first whose preconditions hold is offered."""

from ptlint.fixes.repairs import (
    block_keys,
    block_order,
    clearing,
    controls,
    converters,
    deletions,
    filters,
    hoisting,
    openings,
    prompts,
    reminders,
    streams,
    summaries,
    textless,
    tools,
    variants,
    windows,
)
from ptlint.fixes.repairs.repair import Repair

_SYSTEM = (prompts.sort_set, prompts.freeze_system, openings.freeze_opening, prompts.move_to_history)
_FILTERS = (filters.widen_filter, converters.keep_other_blocks, converters.return_other_blocks)

REPAIRS: dict[str, tuple[Repair, ...]] = {
    "PTL101": _SYSTEM,
    "PTL102": (variants.give_usual_value, *_SYSTEM),
    "PTL103": (hoisting.stop_at_first_turn, hoisting.split_at_first_turn),
    "PTL104": (prompts.sort_set, prompts.move_to_history),
    "PTL201": (tools.freeze_tools,),
    "PTL202": (tools.freeze_tools,),
    "PTL203": (variants.give_usual_value, variants.choose_no_tool, variants.forbid_in_place_of_removing),
    "PTL301": (windows.halve_for_slices, deletions.halve_for_deletion, deletions.strip_after_command),
    "PTL302": (windows.halve_for_slices, deletions.halve_for_deletion, windows.halve_for_walk, windows.halve_for_deque),
    "PTL303": (summaries.strip_tail,),
    "PTL304": (openings.freeze_opening, openings.freeze_overwritten),
    "PTL305": (clearing.clear_on_server,),
    "PTL306": (reminders.clear_at_next_turn, reminders.keep_in_history),
    "PTL401": (*_FILTERS, textless.go_by_signature),
    "PTL402": _FILTERS,
    "PTL403": (block_keys.copy_signed_keys, block_keys.add_missing_key, block_keys.stop_dropping),
    "PTL405": (block_order.stop_sorting, block_order.stop_regrouping, block_order.stop_altering),
    "PTL406": (streams.read_signature, streams.open_at_start),
    "PTL501": (variants.give_usual_value,),
    "PTL601": (controls.add_beta,),
    "PTL602": (controls.correct_binding,),
}
