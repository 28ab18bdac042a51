-- The tool policy chosen in an open conversation of the app. NULL means the person's setting.

ALTER TABLE app_conversations ADD COLUMN preset TEXT;
