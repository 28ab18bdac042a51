-- The files that come with a notice, as a JSON list of FileInfo.
ALTER TABLE notices ADD COLUMN files TEXT;
