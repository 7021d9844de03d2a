-- Times are milliseconds since 1970, and days are counted from then too, in UTC.
PRAGMA application_id = 1718114408;

CREATE TABLE scopes (
    id INTEGER PRIMARY KEY,
    service TEXT NOT NULL,
    org TEXT NOT NULL,
    is_emulator INTEGER NOT NULL,
    UNIQUE (service, org)
) STRICT;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    record_id TEXT NOT NULL UNIQUE,
    scope INTEGER NOT NULL REFERENCES scopes,
    at INTEGER NOT NULL,
    label TEXT,
    sandbox_ms INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    retried_calls INTEGER NOT NULL,
    availability TEXT NOT NULL, -- JSON
    tells INTEGER NOT NULL -- Whether its changes go to the webhook.
) STRICT;
CREATE INDEX jobs_by_time ON jobs (scope, at);
CREATE INDEX jobs_by_label ON jobs (scope, label, at) WHERE label IS NOT NULL;

CREATE TABLE bugs (
    id INTEGER PRIMARY KEY,
    scope INTEGER NOT NULL REFERENCES scopes,
    fingerprint TEXT NOT NULL,
    standing TEXT, -- JSON: what its observations add up to.
    retest_case TEXT, -- JSON
    UNIQUE (scope, fingerprint)
) STRICT;

CREATE TABLE observations (
    bug INTEGER NOT NULL REFERENCES bugs,
    job INTEGER NOT NULL REFERENCES jobs,
    about INTEGER REFERENCES abouts, -- NULL if the job only retested the bug.
    task TEXT,
    is_muted INTEGER NOT NULL,
    is_news INTEGER NOT NULL,
    shows INTEGER NOT NULL,
    passes INTEGER NOT NULL,
    PRIMARY KEY (bug, job)
) STRICT, WITHOUT ROWID;

-- A bug is described in the same words hour after hour, so each description is kept once.
CREATE TABLE abouts (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE) STRICT;

CREATE TABLE checks (
    scope INTEGER NOT NULL REFERENCES scopes,
    name TEXT NOT NULL,
    last_offered INTEGER NOT NULL,
    last_tested INTEGER NOT NULL, -- 0 for never.
    PRIMARY KEY (scope, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE results (
    scope INTEGER NOT NULL REFERENCES scopes,
    day INTEGER NOT NULL,
    name TEXT NOT NULL,
    region TEXT NOT NULL,
    passed INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    skipped INTEGER NOT NULL,
    errors INTEGER NOT NULL,
    PRIMARY KEY (scope, day, name, region)
) STRICT, WITHOUT ROWID;

CREATE TABLE timings (
    job INTEGER NOT NULL REFERENCES jobs,
    command TEXT NOT NULL,
    median_us INTEGER NOT NULL,
    PRIMARY KEY (job, command)
) STRICT, WITHOUT ROWID;

CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    scope INTEGER NOT NULL REFERENCES scopes,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    nth INTEGER NOT NULL, -- Counts those of one kind and subject.
    job INTEGER NOT NULL REFERENCES jobs,
    text TEXT NOT NULL,
    is_news INTEGER NOT NULL,
    was_told INTEGER NOT NULL DEFAULT 0,
    is_in_tracker INTEGER NOT NULL DEFAULT 0, -- Of a fix: whether its task has been dealt with.
    UNIQUE (scope, subject, kind, nth)
) STRICT;
CREATE INDEX changes_by_job ON changes (job);
