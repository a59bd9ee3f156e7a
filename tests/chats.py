"""A well-behaved harness for the run-time tests to misuse."""

import copy

FABLE = "claude-fable-5-1"
TOOL = {
    "name": "look_up",
    "description": "Look a term up.",
    "input_schema": {"type": "object", "properties": {"term": {"type": "string"}}},
}


def is_thinking(block):
    return block["type"] in ("thinking", "redacted_thinking")


class Chat:
    def __init__(self, client, stream=False, **settings):
        self.client, self.stream, self.messages = client, stream, []
        self.settings = {"model": FABLE, "max_tokens": 1000, **copy.deepcopy(settings)}

    def send(self, messages, **overrides):
        arguments = self.settings | overrides | {"messages": messages}
        if not self.stream:
            return self.client.beta.messages.create(**arguments)
        with self.client.beta.messages.stream(**arguments) as stream:
            return stream.get_final_message()

    def say(self, *turns, **overrides):
        for turn in turns:
            content = [{"type": "text", "text": turn}] if isinstance(turn, str) else turn
            while content:
                self.messages.append({"role": "user", "content": content})
                reply = self.send(self.messages, **overrides)
                self.messages.append({"role": "assistant", "content": [block.to_dict() for block in reply.content]})
                content = [
                    {"type": "tool_result", "tool_use_id": block.id, "content": f"Result for {block.input}"}
                    for block in reply.content
                    if block.type == "tool_use"
                ]
        return reply

    def compact(self, keep, **overrides):
        cut = len(self.messages) - keep
        reply = self.send(self.messages[:cut], compaction={"type": "summarize"}, **overrides)
        self.messages[:cut] = [{"role": "assistant", "content": [block.to_dict() for block in reply.content]}]

    def fork(self, length):
        other = Chat(self.client, self.stream, **self.settings)
        other.messages = copy.deepcopy(self.messages[:length])
        return other

    def strip_thinking(self, start=0, stop=None):
        for message in self.messages[start:stop]:
            if message["role"] == "assistant":
                message["content"] = [block for block in message["content"] if not is_thinking(block)]
