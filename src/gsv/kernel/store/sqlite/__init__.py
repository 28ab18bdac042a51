"""The default store: one file in GSV_HOME."""
