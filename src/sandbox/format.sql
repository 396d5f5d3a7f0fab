-- Times are microseconds since 1970. Large columns come last, so reading the others skips them.

CREATE TABLE templates (
    seq INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    service TEXT NOT NULL,
    name TEXT NOT NULL,
    schema_name TEXT NOT NULL,
    description TEXT,
    version TEXT NOT NULL,
    owner TEXT NOT NULL,
    public INTEGER NOT NULL,
    origin TEXT NOT NULL,
    -- Superseded or deleted, and kept only while environments or tests use it.
    retired INTEGER NOT NULL,
    -- Of its parts together.
    size INTEGER NOT NULL
);
CREATE INDEX templates_by_name ON templates (name);
CREATE INDEX templates_retired ON templates (id) WHERE retired;
CREATE UNIQUE INDEX templates_by_schema_name ON templates (schema_name) WHERE NOT retired;

CREATE TABLE template_parts (
    template BLOB NOT NULL REFERENCES templates (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (template, position)
);

CREATE TABLE suites (
    seq INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    owner TEXT NOT NULL,
    public INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
);

CREATE TABLE tests (
    seq INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    suite BLOB NOT NULL REFERENCES suites (id) ON DELETE CASCADE,
    template BLOB NOT NULL REFERENCES templates (id),
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    type TEXT NOT NULL,
    user TEXT,
    created_at INTEGER NOT NULL,
    prompt TEXT NOT NULL,
    spec TEXT NOT NULL
);
CREATE INDEX tests_by_suite ON tests (suite);
CREATE INDEX tests_by_owner ON tests (owner);
CREATE INDEX tests_by_template ON tests (template);

CREATE TABLE environments (
    id BLOB PRIMARY KEY,
    template BLOB NOT NULL REFERENCES templates (id),
    service TEXT NOT NULL,
    owner TEXT NOT NULL,
    user TEXT NOT NULL,
    token_hash BLOB NOT NULL,
    expires_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX environments_by_expiry ON environments (expires_at);
CREATE INDEX environments_by_template ON environments (template);

-- One row for each call that wrote.
CREATE TABLE changes (
    environment BLOB NOT NULL REFERENCES environments (id) ON DELETE CASCADE,
    position INTEGER NOT NULL,
    owner TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (environment, position)
);

-- A run outlives its environment and its test.
CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    environment BLOB NOT NULL,
    test BLOB,
    owner TEXT NOT NULL,
    position INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    -- These two repeat the result's, so that listing runs reads no diff.
    status TEXT NOT NULL,
    passed INTEGER NOT NULL,
    result BLOB
);
CREATE INDEX runs_by_owner ON runs (owner);

-- The built-in files that have been loaded.
CREATE TABLE builtins (service TEXT PRIMARY KEY, digest BLOB NOT NULL) WITHOUT ROWID;

-- What each owner holds, kept by the triggers below.
CREATE TABLE usage (
    owner TEXT PRIMARY KEY,
    environments INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    run_bytes INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TRIGGER template_added AFTER INSERT ON templates BEGIN
    UPDATE usage SET bytes = bytes + new.size WHERE owner = new.owner;
END;
CREATE TRIGGER template_removed AFTER DELETE ON templates BEGIN
    UPDATE usage SET bytes = bytes - old.size WHERE owner = old.owner;
END;
CREATE TRIGGER test_added AFTER INSERT ON tests BEGIN
    UPDATE usage SET bytes = bytes + octet_length(new.prompt) + octet_length(new.spec)
    WHERE owner = new.owner;
END;
CREATE TRIGGER test_removed AFTER DELETE ON tests BEGIN
    UPDATE usage SET bytes = bytes - octet_length(old.prompt) - octet_length(old.spec)
    WHERE owner = old.owner;
END;
CREATE TRIGGER environment_added AFTER INSERT ON environments BEGIN
    UPDATE usage SET environments = environments + 1 WHERE owner = new.owner;
END;
CREATE TRIGGER environment_removed AFTER DELETE ON environments BEGIN
    UPDATE usage SET environments = environments - 1 WHERE owner = old.owner;
END;
CREATE TRIGGER change_added AFTER INSERT ON changes BEGIN
    UPDATE usage SET bytes = bytes + length(new.content) WHERE owner = new.owner;
END;
CREATE TRIGGER change_removed AFTER DELETE ON changes BEGIN
    UPDATE usage SET bytes = bytes - length(old.content) WHERE owner = old.owner;
END;
CREATE TRIGGER run_added AFTER INSERT ON runs BEGIN
    UPDATE usage SET run_bytes = run_bytes + 256 WHERE owner = new.owner;
END;
CREATE TRIGGER run_scored AFTER UPDATE ON runs BEGIN
    UPDATE usage SET run_bytes = run_bytes + length(new.result) - ifnull(length(old.result), 0)
    WHERE owner = new.owner;
END;
CREATE TRIGGER run_removed AFTER DELETE ON runs BEGIN
    UPDATE usage SET run_bytes = run_bytes - 256 - ifnull(length(old.result), 0)
    WHERE owner = old.owner;
END;
