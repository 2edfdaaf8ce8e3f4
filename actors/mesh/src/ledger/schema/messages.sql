-- `n` is the order of arrival here, and is never used twice. Times are in milliseconds.
CREATE TABLE messages (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    class TEXT NOT NULL,
    type TEXT NOT NULL,
    seq INTEGER NOT NULL,
    stored_at INTEGER NOT NULL,
    envelope TEXT NOT NULL
) STRICT;
CREATE INDEX messages_by_sender ON messages (sender);
CREATE INDEX messages_by_recipient ON messages (recipient);
CREATE INDEX messages_by_age ON messages (class, stored_at);
CREATE INDEX posts ON messages (recipient, seq) WHERE class = 'room';

CREATE TABLE sequences (
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    last INTEGER NOT NULL,
    PRIMARY KEY (sender, recipient)
) STRICT, WITHOUT ROWID;

-- A message's progress with each recipient on this host. A mailbox is an agent's or a fiber's address.
-- At `due_at` a direct message or a post expires, and an event from a connector is delivered again.
-- `moves` counts the times that it has followed its fiber to another host.
CREATE TABLE deliveries (
    message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    mailbox TEXT NOT NULL,
    state TEXT NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    redeliveries INTEGER NOT NULL DEFAULT 0,
    moves INTEGER NOT NULL DEFAULT 0,
    is_read INTEGER NOT NULL DEFAULT 0,
    reason TEXT,
    due_at INTEGER,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (message, mailbox)
) STRICT, WITHOUT ROWID;
CREATE INDEX deliveries_queued ON deliveries (mailbox, message) WHERE state = 'queued';
CREATE INDEX deliveries_dead ON deliveries (message) WHERE state = 'dead';
CREATE INDEX deliveries_due ON deliveries (due_at) WHERE due_at IS NOT NULL;

-- What each reader has pulled from an address: everything up to its cursor, and some beyond.
CREATE TABLE cursors (
    reader TEXT NOT NULL,
    source TEXT NOT NULL,
    message INTEGER NOT NULL,
    PRIMARY KEY (reader, source)
) STRICT, WITHOUT ROWID;

CREATE TABLE pulled (
    message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    reader TEXT NOT NULL,
    request TEXT NOT NULL,
    PRIMARY KEY (message, reader)
) STRICT, WITHOUT ROWID;
CREATE INDEX pulled_by_request ON pulled (request);
