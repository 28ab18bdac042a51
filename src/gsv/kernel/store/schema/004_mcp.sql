-- MCP servers, and what their OAuth logins store.

CREATE TABLE mcp_servers (
    id TEXT PRIMARY KEY,  -- new whenever the name is given to a server
    owner_uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL,
    spec TEXT NOT NULL,  -- JSON Spec
    by_admin INTEGER NOT NULL,
    tools INTEGER,  -- NULL until it has answered once
    needs_login INTEGER NOT NULL,
    UNIQUE (owner_uid, name)
);

CREATE TABLE mcp_oauth (
    server_id TEXT NOT NULL REFERENCES mcp_servers ON DELETE CASCADE,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    expires_at BIGINT,
    PRIMARY KEY (server_id, name)
);
