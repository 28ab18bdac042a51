-- Documents in knowledge folders join the index.
INSERT INTO stale_notes
SELECT path FROM files WHERE kind = 'file' AND path LIKE '%/knowledge/%' AND path NOT IN (SELECT path FROM notes)
ON CONFLICT DO NOTHING;
