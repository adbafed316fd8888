"""The tables of the queue, and of named workers' tasks. A `project` is the path of a checkout."""

TEAM_SCHEMA = """
CREATE TABLE queue (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL, title TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'pending', reason TEXT,
    line TEXT NOT NULL,              -- the items of one line start in order, and one at a time
    position INTEGER NOT NULL,
    project TEXT, worker TEXT, task TEXT, run TEXT,
    request TEXT NOT NULL DEFAULT '{}',    -- json: a queued run's plan and options
    agents TEXT NOT NULL DEFAULT '[]',     -- json
    places TEXT NOT NULL DEFAULT '[]',     -- json: the checkouts that it needs to itself
    added_at REAL NOT NULL, queued_at REAL NOT NULL,
    started_at REAL,                 -- set by its runner: without it, nothing has been done
    ended_at REAL
);
CREATE INDEX queue_by_line ON queue (state, line, position);
CREATE INDEX queue_by_position ON queue (position);
CREATE INDEX queue_by_task ON queue (project, task);
CREATE INDEX queue_by_run ON queue (run) WHERE run NOT NULL;
CREATE TABLE tasks (
    project TEXT NOT NULL, id TEXT NOT NULL, worker TEXT NOT NULL,
    checkout TEXT NOT NULL,          -- the id by which the project is known once it has moved
    phase TEXT NOT NULL, reason TEXT,
    current INTEGER NOT NULL DEFAULT 0,    -- its worker is busy with it
    source TEXT NOT NULL, runtime TEXT, run TEXT,
    branch TEXT, base TEXT,          -- the branch that was made for it, and at which commit
    worktree TEXT, origin TEXT,      -- where it works, and what was checked out there before
    holds INTEGER NOT NULL DEFAULT 0,      -- that worktree has not been given back
    created_at REAL NOT NULL, updated_at REAL NOT NULL,
    PRIMARY KEY (project, id)
);
CREATE UNIQUE INDEX current_tasks ON tasks (project, worker) WHERE current;
CREATE INDEX holding_tasks ON tasks (worktree) WHERE holds;
CREATE INDEX tasks_by_branch ON tasks (branch) WHERE branch NOT NULL;
CREATE TABLE task_history (          -- only ever added to
    id INTEGER PRIMARY KEY, project TEXT NOT NULL, task TEXT NOT NULL,
    time REAL NOT NULL, kind TEXT NOT NULL,
    value TEXT NOT NULL              -- json
);
CREATE INDEX history_by_task ON task_history (project, task);
"""

#: A column for a row of `runs`: whether the run is in the queue, and has not started since it was put there.
IS_QUEUED = """EXISTS (SELECT 1 FROM queue WHERE queue.run = runs.id
    AND +queue.state IN ('pending', 'running') AND queue.queued_at)"""
