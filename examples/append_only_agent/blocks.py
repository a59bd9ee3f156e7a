"""Turns the SDK's content blocks into plain data, which can be saved or logged."""


def to_plain(block) -> dict:
    return block.to_dict()


def without_blanks(blocks: list[dict]) -> list[dict]:
    return [block for block in blocks if block["type"] != "text" or block["text"]]
