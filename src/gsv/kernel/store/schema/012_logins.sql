-- Which tokens are logins, and so end with a change of password

ALTER TABLE tokens ADD COLUMN is_login INTEGER NOT NULL DEFAULT 0;
