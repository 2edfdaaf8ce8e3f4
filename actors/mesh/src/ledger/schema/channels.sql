-- What a connector brought, and how it was settled: `settled` is null, 'replied' or 'handled'.
-- `source` is the host that has the connector, if that is another.
CREATE TABLE channel_events (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    connector TEXT NOT NULL,
    event_key TEXT NOT NULL,
    facts TEXT NOT NULL,
    source TEXT,
    settled TEXT,
    reply TEXT,
    is_post_pending INTEGER NOT NULL DEFAULT 0,
    UNIQUE (connector, event_key)
) STRICT;
CREATE INDEX channel_events_by_connector ON channel_events (connector);
CREATE INDEX replies_to_post ON channel_events (connector) WHERE is_post_pending;
