CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    position INTEGER NOT NULL,
    -- In microseconds. Null while the session is open.
    closed_at INTEGER,
    request_id TEXT,
    record TEXT NOT NULL,
    UNIQUE (owner, request_id)
) STRICT;
CREATE INDEX sessions_in_order ON sessions (closed_at, position);

CREATE TABLE turns (
    session TEXT NOT NULL,
    serial INTEGER NOT NULL,
    id TEXT NOT NULL UNIQUE,
    request_id TEXT,
    open INTEGER NOT NULL,
    conversation TEXT,
    start INTEGER,
    tracked TEXT NOT NULL,
    PRIMARY KEY (session, serial),
    UNIQUE (session, request_id)
) STRICT;
CREATE INDEX turns_in_transcript ON turns (session, conversation, start, id);

CREATE TABLE projects (
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    root TEXT NOT NULL,
    PRIMARY KEY (owner, name)
) STRICT;

-- What children have written back, until their parents take it.
CREATE TABLE results (
    turn TEXT NOT NULL UNIQUE,
    parent TEXT NOT NULL,
    prompt TEXT NOT NULL
) STRICT;
CREATE INDEX results_by_parent ON results (parent);
