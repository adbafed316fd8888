BEGIN TRANSACTION;
CREATE TABLE artifacts (             -- a row each time that a key is bound, or with no uri unbound
    id INTEGER PRIMARY KEY, run TEXT NOT NULL, scope TEXT NOT NULL, key TEXT NOT NULL, uri TEXT, step TEXT
);
INSERT INTO "artifacts" VALUES(1,'bailed','','base_sha','file://session/base_sha','');
INSERT INTO "artifacts" VALUES(2,'bailed','','base_ref','file://session/base_ref','');
INSERT INTO "artifacts" VALUES(3,'bailed','','spec','file://session/spec.md','');
INSERT INTO "artifacts" VALUES(4,'bailed','','note','file://session/note','note');
CREATE TABLE attempts (
    run TEXT NOT NULL, step TEXT NOT NULL, seq INTEGER NOT NULL,
    kind TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'running', failure TEXT,
    lane INTEGER NOT NULL DEFAULT 0, -- 0 is the run's own checkout
    conversation TEXT,
    totals TEXT,                     -- json: the conversation's usage so far, as the agent counts it
    spans TEXT NOT NULL DEFAULT '[]',      -- json: [repository, commit before, commit after] of its work
    input_tokens INTEGER, cached_input_tokens INTEGER, output_tokens INTEGER, reasoning_tokens INTEGER,
    cost_usd REAL,
    started_at REAL NOT NULL, ended_at REAL,
    PRIMARY KEY (run, step, seq)
);
INSERT INTO "attempts" VALUES('passed','greet',1,'run','failed','checks',0,NULL,NULL,'[["repo", "07acf46ebf79c64bc228ff953fb9f24ef8217c60", "87be4eb0d025350303bb9df7071d3d89c2903a91"]]',NULL,NULL,NULL,NULL,NULL,1.79891011474088597299e+09,1.79891011481322312358e+09);
INSERT INTO "attempts" VALUES('passed','greet',2,'repair','passed',NULL,0,NULL,NULL,'[["repo", "07acf46ebf79c64bc228ff953fb9f24ef8217c60", "7e1d256924b1b3cfc4ab82503e7dccf48c1619f5"]]',NULL,NULL,NULL,NULL,NULL,1.79891011481393432616e+09,1.79891011488854861257e+09);
INSERT INTO "attempts" VALUES('waiting','shout',1,'run','passed',NULL,0,NULL,NULL,'[["repo", "7e1d256924b1b3cfc4ab82503e7dccf48c1619f5", "373982333b173b507d5124aa7c10ec9c67447ac9"]]',NULL,NULL,NULL,NULL,NULL,1.79891011520658683779e+09,1.79891011526576304439e+09);
INSERT INTO "attempts" VALUES('bailed','note',1,'run','passed',NULL,0,NULL,NULL,'[]',NULL,NULL,NULL,NULL,NULL,1.79891011582616901394e+09,1.79891011584545969965e+09);
INSERT INTO "attempts" VALUES('bailed','quit',1,'run','blocked','blocked',0,NULL,NULL,'[]',NULL,NULL,NULL,NULL,NULL,1.79891011584764218332e+09,1.79891011586474871631e+09);
CREATE TABLE calls (                 -- each call of an agent, with its share of its attempt's usage
    id INTEGER PRIMARY KEY, run TEXT NOT NULL, step TEXT NOT NULL, attempt INTEGER NOT NULL,
    purpose TEXT NOT NULL, agent TEXT NOT NULL, model TEXT, worker TEXT,
    input_tokens INTEGER, cached_input_tokens INTEGER, output_tokens INTEGER, reasoning_tokens INTEGER,
    cost_usd REAL
);
INSERT INTO "calls" VALUES(1,'passed','greet',1,'work','cmd:agent',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "calls" VALUES(2,'passed','greet',2,'work','cmd:agent',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "calls" VALUES(3,'waiting','shout',1,'work','cmd:agent',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "calls" VALUES(4,'bailed','note',1,'work','shell',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "calls" VALUES(5,'bailed','quit',1,'work','cmd:agent',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, run TEXT NOT NULL, step TEXT,
    type TEXT NOT NULL, severity TEXT NOT NULL, text TEXT NOT NULL
);
INSERT INTO "events" VALUES(1,1.7989101143231363296e+09,'bg7u9c',NULL,'run.queued','info','run bg7u9c is queued');
INSERT INTO "events" VALUES(2,1.79891011471326017377e+09,'passed',NULL,'run.started','info','run passed has the checkout /example/app (main), which is the run''s until it ends. To keep working there meanwhile, use --worktree');
INSERT INTO "events" VALUES(3,1.79891011471355175975e+09,'passed',NULL,'run.agent','info','agent cmd, no sandbox');
INSERT INTO "events" VALUES(4,1.79891011474022984506e+09,'passed','greet','step.started','info','started: greet');
INSERT INTO "events" VALUES(5,1.79891011474097824098e+09,'passed','greet','attempt.started','info','attempt 1 (run) with cmd');
INSERT INTO "events" VALUES(6,1.79891011481348824505e+09,'passed','greet','prompt.recovering','warning','check failed: grep -q 2 greet.txt; repair follows');
INSERT INTO "events" VALUES(7,1.79891011481396818159e+09,'passed','greet','attempt.started','info','attempt 2 (repair) with cmd');
INSERT INTO "events" VALUES(8,1.79891011488896393781e+09,'passed','greet','step.passed','info','passed (checked), 7e1d256924');
INSERT INTO "events" VALUES(9,1.79891011489041519164e+09,'passed',NULL,'run.ended','info','passed');
INSERT INTO "events" VALUES(10,1.79891011518631196023e+09,'waiting',NULL,'run.started','info','run waiting has the checkout /example/app (main), which is the run''s until it ends. To keep working there meanwhile, use --worktree');
INSERT INTO "events" VALUES(11,1.79891011518659210202e+09,'waiting',NULL,'run.agent','info','agent cmd, no sandbox');
INSERT INTO "events" VALUES(12,1.79891011520603680612e+09,'waiting','shout','step.started','info','started: shout');
INSERT INTO "events" VALUES(13,1.79891011520665621749e+09,'waiting','shout','attempt.started','info','attempt 1 (run) with cmd');
INSERT INTO "events" VALUES(14,1.79891011526612806317e+09,'waiting','shout','step.waiting','warning','it waits for approval before it lands');
INSERT INTO "events" VALUES(15,1.79891011526895189288e+09,'waiting',NULL,'run.ended','info','waiting: shout needs approval');
INSERT INTO "events" VALUES(16,1.79891011549388217926e+09,'waiting','shout','control.amend','info','amend by tester: added to commands: true (one more check)');
INSERT INTO "events" VALUES(17,1.79891011580691337584e+09,'bailed',NULL,'run.started','info','run bailed has the worktree /example/state/worktrees/bailed/tree (treadle/bailed). Your checkout stays free');
INSERT INTO "events" VALUES(18,1.79891011580724358553e+09,'bailed',NULL,'run.agent','info','agent cmd, no sandbox');
INSERT INTO "events" VALUES(19,1.79891011582560348507e+09,'bailed','note','step.started','info','started: note');
INSERT INTO "events" VALUES(20,1.79891011584579515458e+09,'bailed','note','step.passed','info','passed (claimed)');
INSERT INTO "events" VALUES(21,1.79891011584721684452e+09,'bailed','quit','step.started','info','started: quit');
INSERT INTO "events" VALUES(22,1.79891011584768533704e+09,'bailed','quit','attempt.started','info','attempt 1 (run) with cmd');
INSERT INTO "events" VALUES(23,1.79891011586499261851e+09,'bailed','quit','step.blocked','error','blocked: BAIL: other: it cannot be done');
INSERT INTO "events" VALUES(24,1.79891011586722588538e+09,'bailed',NULL,'run.ended','info','blocked: quit: BAIL: other: it cannot be done');
CREATE TABLE green (key TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE landings (              -- a row each time that a step passes
    id INTEGER PRIMARY KEY, run TEXT NOT NULL, step TEXT NOT NULL,
    landing TEXT NOT NULL,           -- json: its edits
    checks TEXT NOT NULL,            -- json: its own checks, to run them again
    rejected INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "landings" VALUES(1,'passed','greet','{"step": "greet", "commits": ["7e1d256924b1b3cfc4ab82503e7dccf48c1619f5"], "changes": {"repo": [["greet.txt", ["000000", "0000000000000000000000000000000000000000"], ["100644", "0cfbf08886fca9a91cb753ec8734c84fcbe52c9f"]]]}, "starts": {"repo": "07acf46ebf79c64bc228ff953fb9f24ef8217c60"}, "named": [], "checked": ["f04c0a7d70f1512a51ad585655160967"], "flagged": [], "red": {}, "rejected": false, "inputs": null}','[{"clause": {"run": "grep -q 2 greet.txt", "args": [], "cwd": ".", "fault_exit_codes": [], "regenerates": []}, "step": "greet", "repo": "repo", "cwd": ".", "env": {}, "timeout": 1800, "retries": 0, "kind": "commands"}]',0);
INSERT INTO "landings" VALUES(2,'bailed','note','{"step": "note", "commits": [], "changes": {"repo": []}, "starts": {"repo": "4a49478e400f5afd590c6a88b19658c85bbcf3ee"}, "named": [], "checked": [], "flagged": [], "red": {}, "rejected": false, "inputs": null}','[]',0);
CREATE TABLE marks (                 -- what was decided at a group, a loop or a pass
    run TEXT NOT NULL, address TEXT NOT NULL,
    value TEXT NOT NULL,             -- json
    PRIMARY KEY (run, address)
) WITHOUT ROWID;
INSERT INTO "marks" VALUES('bailed','','{"groups": [], "base_ref": "main", "lands_itself": false}');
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
INSERT INTO "queue" VALUES(1,'run','/example/garden','pending',NULL,'checkout /example/my repo',0,'/example/my repo',NULL,NULL,'bg7u9c','{"cwd": "/example", "plan": ["/example/garden"], "options": {"embedded": false, "repo": "/example/my repo", "id": "bg7u9c"}}','["simulated"]','["/example/my repo", "/example/data"]',1.79891011432380652432e+09,1.79891011432380652432e+09,NULL,NULL);
CREATE TABLE requests (              -- what people have asked of a run: steer, amend, relax, view
    id INTEGER PRIMARY KEY,
    run TEXT NOT NULL,               -- or a plan's address, until its first run starts
    step TEXT, kind TEXT NOT NULL,
    value TEXT NOT NULL,             -- json
    author TEXT NOT NULL, reason TEXT, timing TEXT,
    state TEXT NOT NULL DEFAULT 'applied', note TEXT, time REAL NOT NULL
);
INSERT INTO "requests" VALUES(1,'waiting','shout','amend','{"key": "commands", "clause": {"repo": null, "run": "true", "exec": null, "args": [], "cwd": ".", "env": null, "timeout_ms": null, "stdout_contains": null, "stdout_matches": null, "fault_exit_codes": [], "regenerates": [], "junit": null}, "widens": false, "text": "added to commands: true"}','tester','one more check','pre_verify','applied',NULL,1.79891011549375891688e+09);
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    checkout TEXT NOT NULL,          -- an id kept in the git folder, which survives a move
    paths TEXT NOT NULL,             -- json: the plan's files or folder
    address TEXT NOT NULL,           -- the first of those, absolute
    repos TEXT NOT NULL,             -- json: where it works in each of its repositories
    repo TEXT NOT NULL, workdir TEXT NOT NULL, branch TEXT,
    start TEXT NOT NULL,             -- the commit at which the run began; empty until a queued run does
    options TEXT NOT NULL DEFAULT '{}',   -- json: the flags that `resume` remembers
    budget TEXT NOT NULL DEFAULT '{}',    -- json: the budgets that flags have set
    elapsed REAL NOT NULL DEFAULT 0,
    red TEXT NOT NULL DEFAULT '{}',       -- json: the tests of each check that was red at the start
    closed INTEGER NOT NULL DEFAULT 0,
    turn INTEGER NOT NULL DEFAULT 0, -- the order of the latest starts, whatever the clock has done
    pipeline TEXT, client TEXT, description TEXT, parent TEXT,
    stage TEXT, bail_class TEXT, bail_detail TEXT, external_outcome TEXT,
    state TEXT NOT NULL, reason TEXT, next TEXT, waiting_until REAL,
    created_at REAL NOT NULL, started_at REAL NOT NULL, updated_at REAL NOT NULL, ended_at REAL
);
INSERT INTO "runs" VALUES('bg7u9c','348a3fb7f035e712','["/example/garden"]','/example/garden','{"site": "/example/my repo", "data": "/example/data"}','/example/my repo','/example/my repo',NULL,'','{"embedded": false, "repo": "/example/my repo", "id": "bg7u9c"}','{}',0.0,'{}',0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'stopped','it left the queue before it started','treadle resume bg7u9c',NULL,1798910114.32288,1798910114.32288,1.7989101143231363296e+09,1.79891011432287430769e+09);
INSERT INTO "runs" VALUES('passed','061f2b3681919384','["plan"]','/example/app/plan','{"repo": "/example/app"}','/example/app','/example/app','main','07acf46ebf79c64bc228ff953fb9f24ef8217c60','{"agent": "cmd:agent"}','{}',1.78896835001069121062e-01,'{}',0,3,NULL,'cmd',NULL,NULL,NULL,NULL,NULL,NULL,'passed',NULL,'treadle diff passed',NULL,1.79891011471245908736e+09,1.79891011471280860898e+09,1.79891011489041519164e+09,1.79891011489031124115e+09);
INSERT INTO "runs" VALUES('waiting','061f2b3681919384','["plan"]','/example/app/plan','{"repo": "/example/app"}','/example/app','/example/app','main','7e1d256924b1b3cfc4ab82503e7dccf48c1619f5','{"agent": "cmd:agent"}','{}',0.0843023780034855,'{}',0,5,NULL,'cmd',NULL,NULL,NULL,NULL,NULL,NULL,'waiting','shout needs approval','treadle approve waiting  # or: reject',NULL,1.79891011518547773362e+09,1.79891011518582272527e+09,1.79891011549388217926e+09,1.79891011526884698869e+09);
INSERT INTO "runs" VALUES('bailed','348a3fb7f035e712','[".gremlins/p.yaml"]','/example/my repo/.gremlins/p.yaml','{"repo": "/example/state/worktrees/bailed/tree"}','/example/my repo','/example/state/worktrees/bailed/tree','treadle/bailed','792a5836f4e996f70476fe0e0ae91542b8972fdd','{"agent": "cmd:agent"}','{}',6.26737020029395353049e-02,'{}',0,7,'p','cmd',NULL,NULL,'quit','other','it cannot be done',NULL,'blocked','quit: BAIL: other: it cannot be done','treadle resume bailed',NULL,1.79891011580519223208e+09,1.798910115805516243e+09,1.79891011586722588538e+09,1.79891011586712765688e+09);
CREATE TABLE sources (               -- the files that the loader read at the latest start
    run TEXT NOT NULL, path TEXT NOT NULL, digest TEXT,
    PRIMARY KEY (run, path)
) WITHOUT ROWID;
INSERT INTO "sources" VALUES('bailed','/example/home/.config/treadle/config.yaml',NULL);
INSERT INTO "sources" VALUES('bailed','/example/my repo/.gremlins/p.yaml','2d32114c8a7a1d90c24d157303def240');
INSERT INTO "sources" VALUES('bailed','/example/my repo/.gremlins/permissions.yaml',NULL);
INSERT INTO "sources" VALUES('bailed','/example/my repo/.treadle/config.yaml',NULL);
INSERT INTO "sources" VALUES('passed','/example/app/.ai/config.yaml',NULL);
INSERT INTO "sources" VALUES('passed','/example/app/.treadle/config.yaml',NULL);
INSERT INTO "sources" VALUES('passed','/example/app/plan/10-greet.md','e3c89b3e5971178f9f7580da4920dcd6');
INSERT INTO "sources" VALUES('passed','/example/home/.config/treadle/config.yaml',NULL);
INSERT INTO "sources" VALUES('passed','/example/home/.promptgrinder/config.yaml',NULL);
INSERT INTO "sources" VALUES('passed','/example/home/.promptgrinder/templates/default.yaml',NULL);
INSERT INTO "sources" VALUES('waiting','/example/app/.ai/config.yaml',NULL);
INSERT INTO "sources" VALUES('waiting','/example/app/.treadle/config.yaml',NULL);
INSERT INTO "sources" VALUES('waiting','/example/app/plan/10-shout.md','ff3d3ce704ce07140b78bcc656f29fb6');
INSERT INTO "sources" VALUES('waiting','/example/home/.config/treadle/config.yaml',NULL);
INSERT INTO "sources" VALUES('waiting','/example/home/.promptgrinder/config.yaml',NULL);
INSERT INTO "sources" VALUES('waiting','/example/home/.promptgrinder/templates/default.yaml',NULL);
CREATE TABLE steps (
    run TEXT NOT NULL, id TEXT NOT NULL, position INTEGER NOT NULL,
    title TEXT NOT NULL, fingerprint TEXT NOT NULL, agent TEXT NOT NULL, model TEXT,
    labels TEXT NOT NULL DEFAULT '[]',     -- json
    needs TEXT,                      -- json: the steps that it needs; NULL if it only follows the one before
    checks TEXT NOT NULL DEFAULT '[]',     -- json: [check, passed, end of its output] when last judged
    state TEXT NOT NULL DEFAULT 'pending', proof TEXT, reason TEXT, activity TEXT, log TEXT, ref TEXT,
    commits TEXT NOT NULL DEFAULT '[]',    -- json
    kept INTEGER NOT NULL DEFAULT 0, -- it counts even where its commits are not on the branch
    findings TEXT NOT NULL DEFAULT '[]',   -- json: the checks that failed last
    failure_report TEXT,             -- json
    progress TEXT,                   -- json: how to go on with an unfinished step
    approval TEXT,                   -- json: what a person was asked, and answered
    flaky TEXT NOT NULL DEFAULT '[]',      -- json: the checks that passed only when run again
    control TEXT,                    -- json: how far it is, under agent control
    steers INTEGER NOT NULL DEFAULT 0,
    on_person INTEGER NOT NULL DEFAULT 0,  -- while it is waiting: whether only a person can end that
    outcome TEXT,                    -- what became of its child run
    answer TEXT, conversation TEXT, workdir TEXT,
    started_at REAL, ended_at REAL,
    PRIMARY KEY (run, id)
);
INSERT INTO "steps" VALUES('passed','greet',0,'greet','c4bef54db5d17c65e22e303840201b2e','cmd',NULL,'[]',NULL,'[["grep -q 2 greet.txt", true, ""]]','passed','checked',NULL,NULL,'/example/state/runs/passed/greet.log','refs/treadle/passed/greet/2','["7e1d256924b1b3cfc4ab82503e7dccf48c1619f5"]',0,'[]',NULL,NULL,NULL,'[]',NULL,0,0,NULL,'STATUS: PASS
NEXT_PROMPT_SAFE: yes',NULL,NULL,1.79891011473989939693e+09,1.79891011488884615897e+09);
INSERT INTO "steps" VALUES('waiting','shout',0,'shout','58aa455dd983879da9a2f480a9922856','cmd',NULL,'[]',NULL,'[]','waiting',NULL,'it waits for approval before it lands',NULL,'/example/state/runs/waiting/shout.log','refs/treadle/waiting/shout/1','[]',0,'[]',NULL,'{"phase": "rest", "lane": 0, "repos": ["repo"], "iteration": 1, "earlier_commits": [], "earlier_advice": "", "steers": [], "unaided": false, "was_ticked": false, "bases": [{"ref": "refs/heads/main", "head": "7e1d256924b1b3cfc4ab82503e7dccf48c1619f5", "tree": "cd0393d7c240691feea18938c9f1f5c5ec054e5f", "began": 1798910115.2050438, "unseen": [], "logs": [], "flags": {}}], "trees": ["6487633ee00d655a1990ddc90cfab0af8cfb9eee"], "tips": ["7e1d256924b1b3cfc4ab82503e7dccf48c1619f5"], "ignored": null, "touched_sources": [], "seq": 1, "open": false, "kind": "run", "number": 1, "advice": "", "waited": false, "played": 0, "conversation": null, "call": {"number": 3, "subject": "497a6397673da76490f09f450a5dba5a", "ticket": null}, "agent": "cmd", "asked": "2048027dc7ced3c3a0a4db24725f20b9", "answer": {"text": "STATUS: PASS\nNEXT_PROMPT_SAFE: yes", "error": null, "bad_news": null, "denied": [], "failure_report": {}, "directive": null}, "overridden": false, "history": [], "failed": [], "failed_on": "checks", "ended": null, "primed": false, "awaiting": true, "reviewed": "", "ledger_start": 0, "ledger_now": 0, "merged": false, "unmerged": [], "markers": {}, "bound": {}, "proof": "claimed", "weakening": null, "flaky": [], "sequel": {"action": "continue", "failure": null, "failed": [], "advice": ""}, "commits": []}','{"kind": "step", "state": "needed", "paths": ["shout.txt"], "diff": "diff --git a/shout.txt b/shout.txt\nnew file mode 100644\nindex 0000000..bf2c92e\n--- /dev/null\n+++ b/shout.txt\n@@ -0,0 +1 @@\n+shout\n", "commits": [], "key": "fd3270530d9c2ecec259e7b743e6d3eb", "note": null}','[]',NULL,0,0,NULL,NULL,NULL,NULL,1.79891011520579743388e+09,1.79891011526584029193e+09);
INSERT INTO "steps" VALUES('bailed','note',-999999999,'note','9fef0d115444d2fbf86466acc011a5c8','shell',NULL,'[]',NULL,'[]','passed','claimed',NULL,NULL,'/example/state/runs/bailed/note.log',NULL,'[]',1,'[]',NULL,NULL,NULL,'[]',NULL,0,0,NULL,'0',NULL,NULL,1.79891011582537698743e+09,1.79891011584570884702e+09);
INSERT INTO "steps" VALUES('bailed','quit',-999999998,'quit','06f5fd6f9be92737c1d51fdb645df903','cmd',NULL,'[]',NULL,'[]','blocked',NULL,'BAIL: other: it cannot be done',NULL,'/example/state/runs/bailed/quit.log',NULL,'[]',0,'[]','{"category": "completion-contract", "summary": "BAIL: other: it cannot be done", "feature_evidence": [], "blocking_checks": [], "evidence_report": null, "next_action": null, "denied": []}','{"phase": "rest", "lane": 0, "repos": ["repo"], "iteration": 1, "earlier_commits": [], "earlier_advice": "", "steers": [], "unaided": false, "was_ticked": false, "bases": [{"ref": "refs/heads/treadle/bailed", "head": "792a5836f4e996f70476fe0e0ae91542b8972fdd", "tree": "4a49478e400f5afd590c6a88b19658c85bbcf3ee", "began": 1798910115.8424356, "unseen": [], "logs": [], "flags": {}}], "trees": ["4a49478e400f5afd590c6a88b19658c85bbcf3ee"], "tips": ["792a5836f4e996f70476fe0e0ae91542b8972fdd"], "ignored": null, "touched_sources": [], "seq": 1, "open": false, "kind": "run", "number": 1, "advice": "", "waited": false, "played": 1, "conversation": null, "call": {"number": 5, "subject": "84a25670413502f93a909e191378b36d", "ticket": null}, "agent": "cmd", "asked": "686649514ee4b545428fadf4ee92e24b", "answer": {"text": "BAIL: other: it cannot be done", "error": null, "bad_news": "BAIL: other: it cannot be done", "denied": [], "failure_report": {}, "directive": null}, "overridden": false, "history": [], "failed": [], "failed_on": "checks", "ended": {"code": "blocked", "text": "BAIL: other: it cannot be done", "halts": false}, "primed": false, "awaiting": false, "reviewed": "", "ledger_start": 1, "ledger_now": 1, "merged": false, "unmerged": [], "markers": {}, "bound": {}, "proof": null, "weakening": null, "flaky": [], "sequel": {"action": "continue", "failure": null, "failed": [], "advice": ""}, "commits": []}',NULL,'[]',NULL,0,0,NULL,NULL,NULL,NULL,1.7989101158471288681e+09,1.79891011586478257182e+09);
CREATE TABLE task_history (          -- only ever added to
    id INTEGER PRIMARY KEY, project TEXT NOT NULL, task TEXT NOT NULL,
    time REAL NOT NULL, kind TEXT NOT NULL,
    value TEXT NOT NULL              -- json
);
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
CREATE TABLE workspaces (id TEXT PRIMARY KEY, root TEXT NOT NULL, manifest TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX runs_by_checkout ON runs (checkout, turn);
CREATE INDEX runs_by_turn ON runs (turn);
CREATE INDEX attempts_by_conversation ON attempts (conversation) WHERE conversation IS NOT NULL;
CREATE INDEX calls_by_run ON calls (run);
CREATE INDEX landings_by_step ON landings (run, step);
CREATE INDEX requests_by_run ON requests (run);
CREATE INDEX artifacts_by_run ON artifacts (run);
CREATE INDEX events_by_run ON events (run, id);
CREATE INDEX queue_by_line ON queue (state, line, position);
CREATE INDEX queue_by_position ON queue (position);
CREATE INDEX queue_by_task ON queue (project, task);
CREATE INDEX queue_by_run ON queue (run) WHERE run NOT NULL;
CREATE UNIQUE INDEX current_tasks ON tasks (project, worker) WHERE current;
CREATE INDEX holding_tasks ON tasks (worktree) WHERE holds;
CREATE INDEX tasks_by_branch ON tasks (branch) WHERE branch NOT NULL;
CREATE INDEX history_by_task ON task_history (project, task);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('queue',1);
COMMIT;
PRAGMA user_version = 2;
