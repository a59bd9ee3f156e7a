"""Library calls whose result changes from one evaluation to the next, and calls that store or log."""

import re
from enum import Enum


class Changing(Enum):
    """What a volatile value reads. Each value completes the sentence "it is built from ..."."""

    CLOCK = "the clock"
    RANDOM = "a random value"
    FILE = "a file that is read again"
    FOLDER = "a folder listing"
    ENVIRONMENT = "the environment"
    PROCESS = "a command's output"
    LISTING = "a live tool listing"
    RETRIEVAL = "retrieved data"
    CALLBACK = "a function that the user supplies"
    INPUT = "the latest input"
    REPLY = "an earlier reply"
    OPTION = "an option that callers set on single requests"
    COUNTER = "a value that changes as the conversation goes on"
    STATE = "state that changes during the conversation"
    SET_ORDER = "the order of a set, which differs between processes"
    DECLARED = "a function declared volatile"


# Matched against a call's dotted name. `?` is a value of unknown type.
_VOLATILE_CALLS = {
    Changing.CLOCK: r"(^|\.)(datetime|date|arrow|pendulum|timezone|Timestamp)\.(now|utcnow|today)"
    r"|^time\.(time|time_ns|ctime|asctime|monotonic|perf_counter|localtime|gmtime|strftime)"
    r"|_loop\(\)\.time",
    Changing.RANDOM: r"^(random|secrets)\.(SystemRandom\(\)\.)?[a-z]\w+|^uuid\.uuid[147]|^os\.(urandom|getpid)"
    r"|^tempfile\.(mk[ds]temp|TemporaryDirectory|NamedTemporaryFile)",
    Changing.FILE: r"\.(read_text|read_bytes)|^(builtins|aiofiles|io|codecs)\.open|(Path\(\)|\?)\.open"
    r"|^(pandas|polars)\.read_\w+",
    Changing.FOLDER: r"^os\.(listdir|scandir|walk)|^glob\.i?glob|\.(iterdir|r?glob)",
    Changing.ENVIRONMENT: r"^os\.(getenv|getcwd|environ\.\w+)|Path\.cwd|^psutil\.\w+|^shutil\.disk_usage"
    r"|^os\.(getloadavg|stat|path\.get(mtime|size))|Path\(\)\.stat",
    Changing.PROCESS: r"^subprocess\.\w+|^os\.popen|create_subprocess_\w+|^git\.Repo(\(\)\.git\.\w+)?",
    Changing.LISTING: r"\.(a?list_tools(_a?sync)?|load_mcp_tools)|MultiServerMCPClient\(\)\.get_tools",
    Changing.RETRIEVAL: r"(?<!^re)(?<!compile\(\))\.(search|query|retrieve|recall)"
    r"|\.(fetch(all|one|many|row|val)|scalars?|find_one|hgetall|lrange|smembers)"
    r"|\.a?(similarity_search|get_relevant_documents)\w*|\.urlopen|\.objects\.(filter|all)"
    r"|^(requests|httpx|aiohttp)\.(\w*(Session|Client)\(\)\.)?get|^(requests|httpx)\.post",
    Changing.REPLY: r"\.(messages|completions|responses)\.create|^litellm\.a?completion",
    Changing.INPUT: r"^builtins\.input"
    r"|^streamlit\.(sidebar\.)?(text_area|text_input|selectbox|multiselect|radio|checkbox|toggle|slider)",
}
_VOLATILE_CALL = re.compile("|".join(f"(?P<{kind.name}>(?:{calls})$)" for kind, calls in _VOLATILE_CALLS.items()))

# These read the clock only when the time, their argument at this position, is left out.
TIME_ARGUMENT = {"asctime": 0, "ctime": 0, "gmtime": 0, "localtime": 0, "strftime": 1}

DIFFERS_BETWEEN_RUNS = frozenset(
    {
        Changing.CLOCK,
        Changing.RANDOM,
        Changing.FILE,
        Changing.FOLDER,
        Changing.PROCESS,
        Changing.SET_ORDER,
        Changing.LISTING,
    }
)

# What libraries call the options that ask for one reply in a given form.
REQUEST_OPTION = re.compile(
    r"(response|output|result)_(format|model|schema|type|cls|class)|(json|structured|data)_(mode|model|schema|output)"
    r"|tool_choice"
)

MCP_LISTING = "tools/list"  # the JSON-RPC method

CACHING_DECORATORS = frozenset({"alru_cache", "cache", "cached", "cached_property", "lru_cache", "memoize"})

STORING_METHODS = frozenset(
    {"execute", "executemany", "hset", "lpush", "put", "rpush", "set", "setex", "write", "write_bytes", "write_text"}
)

SESSION_STORES = frozenset({"chainlit.user_session", "flask.session", "quart.session", "streamlit.session_state"})

TERMINAL_INTERFACES = ("from prompt_toolkit", "from textual", "import termios", "import curses")

LOG_FILE = re.compile(r"open\([\"'][\w/]*(log|audit|debug|trace)s?\.\w+[\"']|\.log[\"']")

LOGGING_CALL = re.compile(r"print|log|warn|info|error|debug|exception|critical|echo|notify|emit|report|metric|incr")

# Parts of a URL which say that its content is replaced.
MUTABLE_URL = re.compile(r"latest|current|live|snapshot|webcam|/now\b", re.IGNORECASE)


def volatility_of(dotted: str) -> Changing | None:
    found = _VOLATILE_CALL.search(dotted)
    return Changing[found.lastgroup] if found and found.lastgroup else None
