-- All due work. A job has the id of its task, of its execution, or of the agent whose heartbeat it is.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    agent_id TEXT REFERENCES agents (id) ON DELETE CASCADE,
    priority BIGINT NOT NULL,
    -- 'waiting', 'ready' or 'held'.
    state TEXT NOT NULL,
    -- Null while it waits for a poke.
    due_at BIGINT,
    pokes BIGINT NOT NULL,
    -- The node that holds it, and the random number that fences that node's writes.
    holder TEXT,
    lease BIGINT,
    -- The principal whose share of the slots it takes.
    owner TEXT NOT NULL
);
CREATE INDEX jobs_waiting ON jobs (due_at) WHERE state = 'waiting';
CREATE INDEX jobs_ready ON jobs (owner, priority DESC, due_at, id) WHERE state = 'ready';
CREATE INDEX jobs_of_executions ON jobs (owner) WHERE kind = '"execution"';
CREATE INDEX jobs_held ON jobs (holder) WHERE state = 'held';
CREATE INDEX jobs_by_agent ON jobs (agent_id) WHERE agent_id IS NOT NULL;

-- The nodes whose leases stand. Used only where nodes share the database.
CREATE TABLE holders (
    id TEXT PRIMARY KEY,
    renewed_at BIGINT NOT NULL
);

CREATE TABLE heartbeats (
    agent_id TEXT PRIMARY KEY REFERENCES agents (id) ON DELETE CASCADE,
    details TEXT NOT NULL
);

CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    owner TEXT NOT NULL,
    session_id TEXT NOT NULL,
    next_run_at BIGINT,
    has_completed BIGINT NOT NULL,
    details TEXT NOT NULL
);
CREATE INDEX tasks_by_agent ON tasks (agent_id, id);
CREATE INDEX tasks_by_owner ON tasks (owner, id);
CREATE INDEX tasks_by_session ON tasks (session_id, id);
CREATE INDEX tasks_queued ON tasks (agent_id, next_run_at) WHERE next_run_at IS NOT NULL;

CREATE TABLE task_needs (
    task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    needed_id TEXT NOT NULL,
    PRIMARY KEY (task_id, needed_id)
);
CREATE INDEX task_needs_by_needed ON task_needs (needed_id, task_id);

CREATE TABLE workflows (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    is_public BIGINT NOT NULL,
    category TEXT,
    runs BIGINT NOT NULL,
    definition_id TEXT NOT NULL,
    details TEXT NOT NULL
);
CREATE INDEX workflows_by_owner ON workflows (owner, id);
CREATE INDEX workflows_public ON workflows (runs, id) WHERE is_public = 1;
CREATE INDEX workflows_by_category ON workflows (category, runs, id) WHERE is_public = 1;

CREATE TABLE workflow_tags (
    workflow_id TEXT NOT NULL REFERENCES workflows (id) ON DELETE CASCADE,
    tag TEXT NOT NULL,
    PRIMARY KEY (workflow_id, tag)
);
CREATE INDEX workflow_tags_by_tag ON workflow_tags (tag);

-- A row never changes, so an execution keeps the definition that it began with.
CREATE TABLE definitions (
    id TEXT PRIMARY KEY,
    workflow_id TEXT NOT NULL REFERENCES workflows (id) ON DELETE CASCADE,
    content TEXT NOT NULL
);
CREATE INDEX definitions_by_workflow ON definitions (workflow_id);

CREATE TABLE executions (
    id TEXT PRIMARY KEY,
    workflow_id TEXT NOT NULL REFERENCES workflows (id) ON DELETE CASCADE,
    definition_id TEXT NOT NULL,
    -- Null once it is over. Sub-workflows, and the workflow of a task, run within their parent's job.
    job_id TEXT REFERENCES jobs (id) ON DELETE SET NULL,
    -- The step or the run of a task that began it, which finds it again by this.
    origin TEXT,
    -- Both are set by the first sweep after it is over.
    archived_at BIGINT,
    bytes BIGINT,
    details TEXT NOT NULL,
    ending TEXT,
    inputs TEXT NOT NULL
);
CREATE INDEX executions_by_workflow ON executions (workflow_id, id);
CREATE INDEX executions_by_definition ON executions (definition_id);
CREATE INDEX executions_by_job ON executions (job_id) WHERE job_id IS NOT NULL;
CREATE INDEX executions_archived ON executions (archived_at, workflow_id, bytes);
CREATE UNIQUE INDEX executions_by_origin ON executions (origin) WHERE origin IS NOT NULL;

-- The journal of each execution. Rows are only ever added.
CREATE TABLE steps (
    execution_id TEXT NOT NULL REFERENCES executions (id) ON DELETE CASCADE,
    seq BIGINT NOT NULL,
    spent_ms BIGINT NOT NULL,
    is_result BIGINT NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (execution_id, seq)
);

CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    execution_id TEXT NOT NULL,
    node_id TEXT NOT NULL,
    token BYTEA NOT NULL,
    details TEXT NOT NULL,
    answer TEXT,
    UNIQUE (execution_id, node_id)
);
CREATE INDEX approvals_by_job ON approvals (job_id, id);
