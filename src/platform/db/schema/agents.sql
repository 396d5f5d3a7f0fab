CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    details TEXT NOT NULL,
    model_key BYTEA
);
CREATE INDEX agents_by_owner ON agents (owner, id);

