-- One row, while this host is in a mesh: the signed roster, and how this host stands in it.
CREATE TABLE membership (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    record TEXT NOT NULL
) STRICT;

-- An invite's code is the seed of a key. Only the public half is kept.
CREATE TABLE invites (
    key TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    used_by TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE routes (
    host TEXT PRIMARY KEY,
    route TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- What another host has yet to say that it has stored. `subject` is the message that it carries.
CREATE TABLE outbox (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    host TEXT NOT NULL,
    lane TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT,
    expires_at INTEGER NOT NULL,
    due_at INTEGER,
    progress TEXT NOT NULL
) STRICT;
CREATE INDEX outbox_by_lane ON outbox (host, lane);
CREATE INDEX outbox_due ON outbox (host, due_at) WHERE due_at IS NOT NULL;

-- Apart from `outbox`, so that noting an attempt does not write the body again.
CREATE TABLE outbox_items (
    n INTEGER PRIMARY KEY REFERENCES outbox ON DELETE CASCADE,
    item BLOB NOT NULL
) STRICT;

CREATE TABLE attempts (
    n INTEGER PRIMARY KEY,
    subject TEXT NOT NULL,
    at INTEGER NOT NULL,
    step TEXT NOT NULL
) STRICT;
CREATE INDEX attempts_by_subject ON attempts (subject);

-- Every item that has come, until no copy of it could still be accepted.
CREATE TABLE seen (
    host TEXT NOT NULL,
    id TEXT NOT NULL,
    forget_at INTEGER NOT NULL,
    PRIMARY KEY (host, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX seen_by_age ON seen (forget_at);

-- Items that have overtaken an earlier one of their lane. `n` is the sender's.
CREATE TABLE held (
    host TEXT NOT NULL,
    lane TEXT NOT NULL,
    n INTEGER NOT NULL,
    item BLOB NOT NULL,
    PRIMARY KEY (host, lane, n)
) STRICT;

-- Parts of attachments, which come ahead of their message.
CREATE TABLE pieces (
    host TEXT NOT NULL,
    message TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    start INTEGER NOT NULL,
    stored_at INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (host, message, sha256, start)
) STRICT;

-- This host's proposals that the home has not decided, or has lately refused.
-- `agent` is the proposer of any but a post, and `term` that of the home to which it was last sent.
CREATE TABLE proposals (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    made_at INTEGER NOT NULL,
    agent TEXT,
    term TEXT,
    refusal TEXT,
    proposal TEXT NOT NULL
) STRICT;
CREATE INDEX proposals_by_agent ON proposals (agent) WHERE agent IS NOT NULL;

-- The home's copy of rooms and fleet state, until its last part has come.
CREATE TABLE copy_parts (
    n INTEGER PRIMARY KEY,
    rows BLOB NOT NULL
) STRICT;

-- One row, while that copy is being put in place: how far that has come.
CREATE TABLE adoption (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    record TEXT NOT NULL
) STRICT;

-- Meanwhile, what this host's agents had in the log that it replaces.
CREATE TABLE former_log (
    position INTEGER PRIMARY KEY,
    decision TEXT NOT NULL
) STRICT;

-- On the home, how far it has come with each member that it is bringing up to date.
CREATE TABLE feeds (
    host TEXT PRIMARY KEY,
    feed TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE dropped (
    reason TEXT PRIMARY KEY,
    count INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Each host's agents, as it last told of them. This host has a row too.
CREATE TABLE presence (
    host TEXT PRIMARY KEY,
    n INTEGER NOT NULL,
    agents TEXT NOT NULL
) STRICT;
