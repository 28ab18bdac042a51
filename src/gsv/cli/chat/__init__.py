"""The terminal chat, which `gsv chat` and `agent` share: one message, or a conversation."""
