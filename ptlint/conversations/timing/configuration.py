"""Reads of files and of the environment that are configuration, and so give the same on every request."""

import re

from ptlint.conversations.timing.changes import Reading
from ptlint.facts.records import Call, Const, Global, Text
from ptlint.flow.calls import Frame
from ptlint.flow.graph import Flow, Graph
from ptlint.flow.inputs import inputs
from ptlint.flow.sources import Source

_NEAR_CALLS = 4
_MOST_PATH_STEPS = 80
_OWN_FOLDER = ("__file__", "resources", "files")
_NOTES_FILE = (".md", ".txt")  # written by the user or the agent, wherever it is kept
_SETTINGS_FILE = re.compile(r"\.(toml|ya?ml|ini|cfg|env)$|(config|settings)\w*\.json$", re.IGNORECASE)


def reads_own_files(graph: Graph, call: Call, frame: Frame | None) -> bool:
    """Whether a path leads to a file that ships with the code, or to its settings."""
    starts = [(Source(part, (), frame), None) for part in call.operands()]
    flows = graph.walk(starts, lambda flow: ((each.source, None) for each in inputs(graph, flow)), _MOST_PATH_STEPS)
    if any(isinstance(flow.value, Global) and flow.value.identifier in _OWN_FOLDER for flow in flows):
        return True
    names = [flow.value.value for flow in flows if isinstance(flow.value, Const) and isinstance(flow.value.value, str)]
    return any(map(_SETTINGS_FILE.search, names)) and not any(name.endswith(_NOTES_FILE) for name in names)


def environment_can_change(graph: Graph, read: Flow[Reading]) -> bool:
    """Far from the prompt, the environment is configuration, unless the project itself changes it."""
    match read.value:
        case Call(spelled="getcwd" | "cwd"):
            return bool(graph.project.holding("chdir"))
    way = [each.value for each in read.onward()]
    is_near = sum(isinstance(value, Call) for value in way) <= _NEAR_CALLS
    return is_near and any(isinstance(value, Text) for value in way)
