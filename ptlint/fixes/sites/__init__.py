"""Where in a conversation a fix can go, and what must hold there."""
