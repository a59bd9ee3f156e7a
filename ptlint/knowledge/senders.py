"""The ways in which Python reaches Claude, and how to tell them from other vendors' APIs."""

import re

# A project file of one of these names does not stand in for the library.
CLIENT_LIBRARIES = frozenset({"anthropic", "boto3", "httpx", "litellm", "openai", "pydantic_ai", "requests"})

SDK_METHODS = ("create", "stream", "parse", "count_tokens", "tool_runner", "acreate")
SDK_RESOURCES = frozenset({"batches", "completions", "messages", "responses", "with_raw_response"})  # of any vendor
SDK_CALL = re.compile(rf"\.messages(\.with_\w+_response)?(?P<batch>\.batches)?\.(?P<method>{'|'.join(SDK_METHODS)})$")

HTTP_METHODS = frozenset({"post", "request", "Request", "stream", "build_request", "fetch", "apost", "post_json"})
HTTP_BODY_KEYWORDS = ("json", "data", "content", "body", "payload")
CLAUDE_ENDPOINT = re.compile(r"v1/messages|anthropic-version|anthropic_version|api\.anthropic\.com|^/messages$")
OTHER_ENDPOINT = re.compile(r"completions|/api/chat|/api/generate|generateContent|/responses|/embeddings")

CHAT_METHODS = ("create", "stream", "parse")
GATEWAY_MODEL = r"(?m)^[^#\n]*[\"'](?:~|openrouter/)?anthropic/claude"

BEDROCK_CONVERSE = frozenset({"converse", "converse_stream"})
BEDROCK_INVOKE = frozenset({"invoke_model", "invoke_model_with_response_stream"})

LITELLM_METHODS = frozenset({"completion", "acompletion", "completion_with_retries", "acompletion_with_retries"})

LANGCHAIN_MODELS = (
    *("ChatAnthropic", "ChatAnthropicBedrock", "ChatAnthropicVertex", "ChatBedrock", "ChatBedrockConverse"),
    *("ChatLiteLLM", "ChatOpenRouter", "init_chat_model"),
)
LANGCHAIN_METHODS = frozenset({"invoke", "ainvoke", "stream", "astream", "astream_events"})

PYDANTIC_AI_METHODS = frozenset({"run", "run_sync", "run_stream", "run_stream_sync", "run_stream_events", "iter"})

OTHER_VENDOR_CALLS = (
    *("completions.create", "completions.parse", "responses.create"),
    *("generate_content", "chat/completions", "ollama"),
)

CLAUDE_MODEL = re.compile(r"claude|anthropic|sonnet|opus|haiku|fable", re.IGNORECASE)
CLAUDE_ADAPTER = re.compile(r"Anthropic|Claude|Bedrock")
OTHER_MODEL = re.compile(
    r"gpt|gemini|llama|mistral|deepseek|qwen|grok|command-r|titan|nova|openai|\bo\d", re.IGNORECASE
)
_OTHER_VENDORS = frozenset(
    {"azure", "cerebras", "codex", "cohere", "dashscope", "deepseek", "fireworks", "gemini", "genai", "google", "grok"}
    | {"groq", "huggingface", "llamacpp", "lmstudio", "mistral", "mistralai", "moonshot", "nvidia", "ollama", "openai"}
    | {"perplexity", "qwen", "sambanova", "together", "togetherai", "vllm", "watsonx", "xai", "zhipu"}
)
_WORD = re.compile(r"OpenAI|DeepSeek|HuggingFace|XAI|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

# Libraries' message classes, by the role that they stand for.
MESSAGE_CLASSES = {
    "AIMessage": "assistant",
    "HumanMessage": "user",
    "SystemMessage": "system",
    "ToolMessage": "user",
}

# Libraries' functions that take a history first, and return it with turns left out.
HISTORY_WINDOWS = frozenset({"trim_messages"})
HISTORY_FILTERS = frozenset({"filter_messages"})


def names_other_vendor(name: str) -> bool:
    """For the name of a provider, file, folder, class, function or flag."""
    return not _OTHER_VENDORS.isdisjoint(map(str.lower, _WORD.findall(name))) and not CLAUDE_MODEL.search(name)
