-- Consumers that are not local processes. Only the digest of a token is kept.
CREATE TABLE actors (
    name TEXT PRIMARY KEY,
    token_digest TEXT NOT NULL UNIQUE,
    expires_at INTEGER NOT NULL,
    may_send INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE actor_roles (
    role TEXT NOT NULL,
    actor TEXT NOT NULL REFERENCES actors ON DELETE CASCADE,
    PRIMARY KEY (role, actor)
) STRICT, WITHOUT ROWID;

-- Who has undertaken a message. It outlasts the actor's token, so that nothing is done twice.
CREATE TABLE actor_claims (
    message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    mailbox TEXT NOT NULL,
    actor TEXT NOT NULL,
    PRIMARY KEY (message, mailbox),
    UNIQUE (actor, message)
) STRICT, WITHOUT ROWID;
