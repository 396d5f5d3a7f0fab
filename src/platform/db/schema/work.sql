CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    session_id TEXT,
    details TEXT NOT NULL
);
