-- What linked Telegram chats have sent. A row goes in the transaction that acts on it.

CREATE TABLE telegram_backlog (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel_id TEXT NOT NULL REFERENCES channels ON DELETE CASCADE,
    received TEXT NOT NULL  -- JSON Update
);
CREATE INDEX telegram_backlog_by_channel ON telegram_backlog (channel_id, id);
