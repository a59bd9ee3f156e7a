"""The last stage: a result as text for people, and in the formats of other tools."""
