CREATE TABLE mcp_servers (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    is_public BIGINT NOT NULL,
    -- Rises whenever open connections must be dropped.
    revision BIGINT NOT NULL,
    -- With secrets masked.
    details TEXT NOT NULL,
    health TEXT NOT NULL,
    -- How to reach it, whole and sealed.
    address BYTEA NOT NULL
);
CREATE INDEX mcp_servers_by_owner ON mcp_servers (owner, id);
CREATE INDEX mcp_servers_public ON mcp_servers (id) WHERE is_public = 1;

-- Custom tools, and those imported from MCP servers.
CREATE TABLE tools (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    server_id TEXT REFERENCES mcp_servers (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    -- Whether its owner's agents are offered it without an assignment.
    automatic BIGINT NOT NULL,
    -- What a model is shown.
    spec TEXT NOT NULL,
    -- The rest is for custom tools only. The details have their secrets masked.
    visibility TEXT,
    details TEXT,
    -- The request that it makes, whole and sealed.
    recipe BYTEA
);
CREATE UNIQUE INDEX tools_custom_by_name ON tools (name, owner) WHERE server_id IS NULL;
CREATE UNIQUE INDEX tools_by_server ON tools (server_id, name) WHERE server_id IS NOT NULL;
CREATE INDEX tools_by_name ON tools (owner, name);
CREATE INDEX tools_by_owner ON tools (owner, id);

CREATE TABLE tool_assignments (
    id TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    -- A stored tool's id, or a built-in tool's name.
    tool TEXT NOT NULL,
    stored_tool TEXT REFERENCES tools (id) ON DELETE CASCADE,
    enabled BIGINT NOT NULL,
    comments TEXT,
    UNIQUE (agent_id, tool)
);
CREATE INDEX tool_assignments_by_tool ON tool_assignments (stored_tool);

CREATE TABLE tool_keys (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    tool_id TEXT REFERENCES tools (id) ON DELETE CASCADE,
    active BIGINT NOT NULL,
    expires_at BIGINT,
    details TEXT NOT NULL,
    sealed BYTEA NOT NULL
);
CREATE INDEX tool_keys_by_owner ON tool_keys (owner, id);
CREATE INDEX tool_keys_by_tool ON tool_keys (tool_id, owner, id);

CREATE TABLE tool_key_mappings (
    id TEXT PRIMARY KEY,
    tool_id TEXT NOT NULL REFERENCES tools (id) ON DELETE CASCADE,
    key_id TEXT NOT NULL REFERENCES tool_keys (id) ON DELETE CASCADE,
    -- An agent's id, the key's owner, or empty for all of that owner's calls.
    context TEXT NOT NULL,
    priority BIGINT NOT NULL,
    UNIQUE (tool_id, context, key_id)
);
CREATE INDEX tool_key_mappings_by_key ON tool_key_mappings (key_id);

