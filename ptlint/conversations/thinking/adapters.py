"""Code whose turns and blocks are not Claude's, by the name of its file or class or by what it calls."""

import os
import re

from ptlint.conversations.requests.models import calls_other_vendor
from ptlint.facts.outline import Function
from ptlint.files.source import SourceFile
from ptlint.flow.graph import Graph
from ptlint.knowledge.senders import OTHER_MODEL, OTHER_VENDOR_CALLS

_STAND_IN = re.compile(r"mock|fake|stub|(?<![a-z])test|scripted")
_OTHER_VENDOR = re.compile(rf"_?({OTHER_MODEL.pattern}|ollama|groq|google|cohere|xai|azure)", re.IGNORECASE)


def makes_replies_up(source: SourceFile) -> bool:
    folder, name = os.path.split(source.path)
    return bool(_STAND_IN.search(name)) or os.path.basename(folder).startswith(("mock", "fake"))


def is_other_adapter(graph: Graph, function: Function, senders: list[Function]) -> bool:
    """`senders` are the functions that make a request to Claude, or lead to one."""
    module, owner = function.module, function.owner
    if all(each.module is not module for each in senders):
        is_named = bool(_OTHER_VENDOR.match(os.path.basename(module.source.path)))
        return is_named or makes_replies_up(module.source) or calls_other_vendor(graph, module)
    if function in senders:
        return False
    is_other_class = owner and all(each.owner is not owner for each in senders) and _OTHER_VENDOR.match(owner.name)
    return bool(is_other_class) or any(map(function.has, OTHER_VENDOR_CALLS))
