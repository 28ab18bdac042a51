"""MCP servers. Each is reached through a worker process of its own, which alone imports the SDK."""
