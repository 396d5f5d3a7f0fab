-- A caller may choose a task's id and its context, so both are unique only for that caller.
CREATE TABLE a2a_tasks (
    agent_id TEXT NOT NULL REFERENCES agents (id) ON DELETE CASCADE,
    caller TEXT NOT NULL,
    id TEXT NOT NULL,
    context_id TEXT NOT NULL,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    -- Rises with time.
    place TEXT NOT NULL,
    is_over BIGINT NOT NULL,
    details TEXT NOT NULL,
    PRIMARY KEY (agent_id, id, caller)
);
CREATE INDEX a2a_tasks_by_age ON a2a_tasks (agent_id, place);
CREATE INDEX a2a_tasks_by_caller ON a2a_tasks (agent_id, caller, place);
CREATE INDEX a2a_tasks_by_context ON a2a_tasks (agent_id, caller, context_id, place);
CREATE INDEX a2a_tasks_by_session ON a2a_tasks (session_id);
CREATE INDEX a2a_tasks_by_state ON a2a_tasks (is_over, place);

-- A conversation outlives its tasks, for as long as its session is there.
CREATE TABLE a2a_contexts (
    agent_id TEXT NOT NULL,
    caller TEXT NOT NULL,
    id TEXT NOT NULL,
    session_id TEXT NOT NULL UNIQUE REFERENCES sessions (id) ON DELETE CASCADE,
    PRIMARY KEY (agent_id, caller, id)
);

