-- The inbox. An id is the time of arrival in microseconds, raised if need be to keep the order.
-- A message with no body here has it in the file inbox/{id}.
CREATE TABLE messages (
    id       INTEGER PRIMARY KEY,
    channel  TEXT    NOT NULL,
    sender   BLOB    NOT NULL,
    stranger INTEGER NOT NULL,
    size     INTEGER NOT NULL,
    body     BLOB
) STRICT;

-- The last message stored from each of a sender's lanes, so that a retry is stored once.
CREATE TABLE receipts (
    sender    BLOB    NOT NULL,
    lane      INTEGER NOT NULL,
    sequence  INTEGER NOT NULL,
    stored_at INTEGER NOT NULL,
    PRIMARY KEY (sender, lane)
) STRICT, WITHOUT ROWID;

-- The peers that this node has sent a message to.
CREATE TABLE contacts (
    peer BLOB NOT NULL UNIQUE
) STRICT;

-- Services published on the running node. `config` is JSON, as in the config file.
CREATE TABLE services (
    name          TEXT    PRIMARY KEY,
    config        TEXT    NOT NULL,
    by_operator   INTEGER NOT NULL,
    registered_at TEXT    NOT NULL
) STRICT;

-- The MCP sessions that backends have opened, and for whom.
CREATE TABLE mcp_sessions (
    peer     BLOB NOT NULL,
    service  TEXT NOT NULL,
    session  BLOB NOT NULL,
    stranger INTEGER NOT NULL,
    UNIQUE (peer, service, session)
) STRICT;
CREATE INDEX mcp_sessions_by_standing ON mcp_sessions (stranger DESC);

-- What the operator has granted (1) or revoked (0). Either overrides an allow list.
CREATE TABLE grants (
    peer    BLOB    NOT NULL,
    scope   TEXT    NOT NULL,
    granted INTEGER NOT NULL,
    PRIMARY KEY (peer, scope)
) STRICT, WITHOUT ROWID;

-- The peers added on the running node. `place` is `uri` without its options and credentials.
CREATE TABLE links (
    place TEXT PRIMARY KEY,
    uri   TEXT NOT NULL
) STRICT;

-- The operator's names for peers.
CREATE TABLE aliases (
    name TEXT PRIMARY KEY,
    peer BLOB NOT NULL
) STRICT, WITHOUT ROWID;
