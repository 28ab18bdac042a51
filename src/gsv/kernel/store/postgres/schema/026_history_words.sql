DELETE FROM message_words;
INSERT INTO unindexed_messages SELECT serial FROM messages ON CONFLICT DO NOTHING;
