-- One row for each agent that has ever had a memory. Every change to its memories takes the next
-- revision under this row's lock, so revisions commit in order and a node's index can catch up.
CREATE TABLE memory_banks (
    agent_id TEXT PRIMARY KEY REFERENCES agents (id) ON DELETE CASCADE,
    revision BIGINT NOT NULL,
    size BIGINT NOT NULL
);

CREATE TABLE memories (
    serial BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    revision BIGINT NOT NULL,
    active BIGINT NOT NULL,
    kind TEXT NOT NULL,
    importance DOUBLE PRECISION NOT NULL,
    access_count BIGINT NOT NULL,
    accessed_at BIGINT,
    -- A digest of the content, by which an agent avoids remembering one thing twice.
    digest BYTEA NOT NULL,
    -- The model that made `vector` or refused the text, or '' until one has.
    model TEXT NOT NULL,
    details TEXT NOT NULL,
    vector BYTEA
);
CREATE INDEX memories_by_importance ON memories (agent_id, active, importance, serial);
CREATE INDEX memories_by_kind ON memories (agent_id, active, kind, importance, serial);
CREATE INDEX memories_by_revision ON memories (agent_id, revision);
CREATE INDEX memories_by_digest ON memories (agent_id, digest);
CREATE INDEX memories_by_model ON memories (model, serial);

-- The latest deletions, for indexes that have yet to hear of them.
CREATE TABLE memory_deletions (
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    revision BIGINT NOT NULL,
    serial BIGINT NOT NULL,
    PRIMARY KEY (agent_id, revision)
);
