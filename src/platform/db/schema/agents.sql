CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    details TEXT NOT NULL,
    model_key BYTEA
);
CREATE INDEX agents_by_owner ON agents (owner, id);

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    owner TEXT NOT NULL,
    initiator TEXT NOT NULL,
    parent_id TEXT,
    details TEXT NOT NULL,
    title TEXT
);
CREATE INDEX sessions_by_agent ON sessions (agent_id, id);
CREATE INDEX sessions_by_initiator ON sessions (initiator, id);
CREATE INDEX sessions_by_parent ON sessions (parent_id, id) WHERE parent_id IS NOT NULL;

-- A tool's result is in the same row as its call, so neither can be without the other.
CREATE TABLE turns (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    place BIGINT NOT NULL,
    -- What later runs load in place of the details, if that is less.
    abridged TEXT,
    details TEXT NOT NULL,
    PRIMARY KEY (session_id, place)
);

-- What the model is told in place of the turns before `upto`.
CREATE TABLE summaries (
    session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    upto BIGINT NOT NULL,
    summary TEXT NOT NULL
);

-- What was spent outlives its agent and its session. The indexes hold all that the totals need.
CREATE TABLE usage_events (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    agent_id TEXT,
    session_id TEXT,
    initiator TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost DOUBLE PRECISION NOT NULL,
    details TEXT NOT NULL
);
CREATE INDEX usage_by_owner ON usage_events (owner, id, created_at, initiator, input_tokens, output_tokens, cost);
CREATE INDEX usage_by_agent ON usage_events (agent_id, id, created_at, initiator, input_tokens, output_tokens, cost);
CREATE INDEX usage_by_session ON usage_events (session_id, id);

-- The sums of a day's forgotten events. Each event is in up to three rows, which have one of
-- `owner`, `agent_id` and `session_id` each.
CREATE TABLE usage_days (
    id TEXT PRIMARY KEY,
    owner TEXT,
    agent_id TEXT REFERENCES agents (id) ON DELETE CASCADE,
    session_id TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    initiator TEXT NOT NULL,
    -- The day's first instant.
    created_at BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost DOUBLE PRECISION NOT NULL
);
CREATE INDEX usage_days_by_owner ON usage_days (owner) WHERE owner IS NOT NULL;
CREATE INDEX usage_days_by_agent ON usage_days (agent_id) WHERE agent_id IS NOT NULL;
CREATE INDEX usage_days_by_session ON usage_days (session_id) WHERE session_id IS NOT NULL;

CREATE TABLE logs (
    id TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    owner TEXT NOT NULL,
    session_id TEXT,
    details TEXT NOT NULL
);
CREATE INDEX logs_by_agent ON logs (agent_id, id);
CREATE INDEX logs_by_session ON logs (session_id, id);

-- Streamed runs that can be rejoined, where one node's memory will not do.
CREATE TABLE replays (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    is_over BIGINT NOT NULL,
    -- When the run ended, or was last known to be going.
    seen_at BIGINT NOT NULL
);
CREATE INDEX replays_by_age ON replays (seen_at);

CREATE TABLE replay_batches (
    replay_id TEXT NOT NULL REFERENCES replays (id) ON DELETE CASCADE,
    last_seq BIGINT NOT NULL,
    events TEXT NOT NULL,
    PRIMARY KEY (replay_id, last_seq)
);

