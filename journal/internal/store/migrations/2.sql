-- Format 2, in PostgreSQL's types. It is not released yet: all new tables and columns go here.

-- What a process found missing from the journal. While it is set, no process sends calls.
ALTER TABLE callbound_journal ADD COLUMN alarm TEXT NOT NULL DEFAULT '';

-- The ledger. An owner is the name under which a tool's keys and budgets are kept. Rows of format 1 get their owner
-- or caller from the calls' records when the journal is opened.
ALTER TABLE callbound_holds ADD COLUMN owner TEXT;
ALTER TABLE callbound_holds ADD COLUMN once_by_identity BYTEA;
CREATE INDEX callbound_holds_by_owner ON callbound_holds (owner) WHERE once_key IS NOT NULL;
CREATE UNIQUE INDEX callbound_holds_by_identity ON callbound_holds (once_by_identity)
    WHERE once_by_identity IS NOT NULL;

ALTER TABLE callbound_tallies ADD COLUMN owner TEXT;
ALTER TABLE callbound_tallies ADD COLUMN limit_name TEXT;
-- The owner of the tool that was called, where the tally is a shared budget's.
ALTER TABLE callbound_charges ADD COLUMN spender TEXT;

ALTER TABLE callbound_approvals ADD COLUMN caller BYTEA;
ALTER TABLE callbound_approvals ADD COLUMN fingerprint BYTEA;
ALTER TABLE callbound_approvals ADD COLUMN upstream BYTEA;
ALTER TABLE callbound_approvals ADD COLUMN spent_by BYTEA;
ALTER TABLE callbound_approvals ADD COLUMN standing BYTEA;
-- How many more people must approve, and the digests of the names of those who have.
ALTER TABLE callbound_approvals ADD COLUMN needed BIGINT NOT NULL DEFAULT 1;
ALTER TABLE callbound_approvals ADD COLUMN approvers TEXT NOT NULL DEFAULT '';
CREATE TABLE callbound_standing (subject BYTEA PRIMARY KEY, call_id BYTEA NOT NULL UNIQUE, expires BIGINT NOT NULL);
CREATE INDEX callbound_approvals_waiting ON callbound_approvals (caller, expires) WHERE answer = '';
CREATE INDEX callbound_approvals_by_fingerprint ON callbound_approvals (fingerprint);
CREATE INDEX callbound_approvals_by_spender ON callbound_approvals (spent_by) WHERE spent_by IS NOT NULL;

-- What each gate has declared: its tools that have once keys or limits, and those limits.
CREATE TABLE callbound_tools (gate TEXT NOT NULL, owner TEXT NOT NULL, PRIMARY KEY (gate, owner));
-- The text of each `once`. An empty one means that an operator has accepted an edit.
CREATE TABLE callbound_once (gate TEXT NOT NULL, owner TEXT NOT NULL, once_text TEXT NOT NULL, PRIMARY KEY (gate, owner));
CREATE TABLE callbound_limits (
    gate TEXT NOT NULL,
    owner TEXT NOT NULL,
    place BIGINT NOT NULL,
    name TEXT NOT NULL,
    sum_text TEXT NOT NULL,
    per_text TEXT NOT NULL,
    window_nanos BIGINT NOT NULL,
    in_use BOOLEAN NOT NULL,
    PRIMARY KEY (gate, owner, place)
);

-- Calls that wait for a program's report.
CREATE TABLE callbound_grants (
    call_id BYTEA PRIMARY KEY,
    deadline BIGINT NOT NULL,
    taken BYTEA NOT NULL,
    state BYTEA NOT NULL
);

-- The locks of calls that may be running.
CREATE TABLE callbound_locks (
    call_id BYTEA NOT NULL,
    name BYTEA NOT NULL,
    shared BOOLEAN NOT NULL,
    fingerprint BYTEA NOT NULL,
    deadline BIGINT NOT NULL,
    PRIMARY KEY (call_id, name)
);
CREATE INDEX callbound_locks_by_name ON callbound_locks (name);

-- Each change of a group's marks. One with no call clears the mark.
CREATE TABLE callbound_marks (
    holder BYTEA NOT NULL,
    version BIGINT NOT NULL,
    mark BYTEA NOT NULL,
    expires BIGINT NOT NULL,
    call_id BYTEA,
    PRIMARY KEY (holder, version)
);
CREATE INDEX callbound_marks_live ON callbound_marks (holder, expires);
-- What each gate has declared that its marks are grouped by.
CREATE TABLE callbound_markings (gate TEXT PRIMARY KEY, per_text TEXT NOT NULL);

-- Callers' sign-ins to upstreams, encrypted. The id is a digest of the upstream and the caller.
CREATE TABLE callbound_sign_ins (id BYTEA PRIMARY KEY, sealed BYTEA NOT NULL);

-- The callers who are suspended now. The chains have the history.
CREATE TABLE callbound_suspensions (
    subject BYTEA PRIMARY KEY,
    since BIGINT NOT NULL,
    by_issuer BYTEA NOT NULL,
    by_subject BYTEA NOT NULL,
    note BYTEA NOT NULL
);

-- What another call did to a request for approval: its state is '', 'spent', 'overtaken' or 'rejected'.
CREATE TABLE callbound_requests (
    call_id BYTEA PRIMARY KEY,
    expires BIGINT NOT NULL,
    state TEXT NOT NULL,
    by_call BYTEA
);
INSERT INTO callbound_requests (call_id, expires, state) SELECT call_id, expires, '' FROM callbound_approvals;

-- What a settlement freed, so that a correction can take it back. The status is the correction's, or ''.
CREATE TABLE callbound_freed (
    call_id BYTEA PRIMARY KEY,
    settled BIGINT NOT NULL,
    status TEXT NOT NULL,
    fingerprint BYTEA,
    terms BYTEA,
    once_key BYTEA,
    once_by_identity BYTEA,
    idempotency_key BYTEA,
    owner TEXT,
    admitted BIGINT
);
CREATE TABLE callbound_freed_charges (
    call_id BYTEA NOT NULL,
    tally BYTEA NOT NULL,
    charged BIGINT NOT NULL,
    amount TEXT NOT NULL,
    spender TEXT,
    PRIMARY KEY (call_id, tally)
);

-- The chains whose processes have closed the journal, and that get no more blocks.
CREATE TABLE callbound_ended_chains (chain BIGINT PRIMARY KEY);
