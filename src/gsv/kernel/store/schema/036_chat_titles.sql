-- A chat's row holds its title, so that listing and searching read nothing else. An older row's is empty.
ALTER TABLE chats RENAME COLUMN opening TO title;

DROP INDEX chats_by_use;
CREATE INDEX chats_by_use ON chats (owner_uid, shelf, used_at, pid, conversation_id, title);
