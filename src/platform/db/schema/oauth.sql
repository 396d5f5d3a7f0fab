-- Authorizations that wait for the user's browser to come back.
CREATE TABLE oauth_attempts (
    -- SHA-256 of the state, in hex.
    digest TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    provider TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    details TEXT NOT NULL,
    verifier BYTEA NOT NULL
);
CREATE INDEX oauth_attempts_by_owner ON oauth_attempts (owner);
CREATE INDEX oauth_attempts_by_expiry ON oauth_attempts (expires_at);

CREATE TABLE oauth_connections (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    provider TEXT NOT NULL,
    agent_id TEXT REFERENCES agents (id) ON DELETE CASCADE,
    -- Whether tools may use it.
    usable BIGINT NOT NULL,
    -- How many refreshes have been tried.
    refreshes BIGINT NOT NULL,
    details TEXT NOT NULL,
    -- Both are sealed, and erased when it is revoked.
    access_token BYTEA,
    refresh_token BYTEA
);
CREATE INDEX oauth_connections_by_owner ON oauth_connections (owner, id);
CREATE INDEX oauth_connections_usable ON oauth_connections (owner, provider) WHERE usable = 1;
CREATE INDEX oauth_connections_by_agent ON oauth_connections (agent_id);

