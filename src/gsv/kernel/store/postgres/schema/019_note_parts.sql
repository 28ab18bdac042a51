SELECT setval(pg_get_serial_sequence('notes', 'id'), MAX(id)) FROM notes;
