"""The lists, messages and blocks that reach a request's `messages`."""
