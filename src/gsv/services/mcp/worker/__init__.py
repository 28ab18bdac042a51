"""The process that speaks MCP to one server, and knows only that server's secrets."""
