"""The HTTP API: OpenAI-compatible chat, and inbound hooks. It acts through the gate, as a token's person."""
