"""Turns the SDK's content blocks into plain data, which can be saved or logged."""

KNOWN_KEYS = ("type", "text", "thinking", "signature", "id", "name", "input")


def to_plain(block) -> dict:
    return {key: value for key, value in block.to_dict().items() if key in KNOWN_KEYS}


def without_blanks(blocks: list[dict]) -> list[dict]:
    return [block for block in blocks if block.get("text") != "" and block.get("thinking") != ""]
