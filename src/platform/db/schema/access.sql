-- One row: a known text, sealed. It shows whether a node has the right encryption key.
CREATE TABLE vault (
    id BIGINT PRIMARY KEY,
    proof BYTEA NOT NULL
);

CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    -- SHA-256 of the whole key, which is random and so needs no salt.
    digest BYTEA NOT NULL UNIQUE,
    details TEXT NOT NULL
);
CREATE INDEX api_keys_by_owner ON api_keys (owner, id);

-- Used only where nodes share the database.
CREATE TABLE rate_windows (
    subject TEXT PRIMARY KEY,
    opened_at BIGINT NOT NULL,
    requests BIGINT NOT NULL
);

