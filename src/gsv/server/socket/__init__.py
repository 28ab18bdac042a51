"""The WebSocket that clients and devices speak the protocol on."""
