"""`agent acp`: the app inside an editor, over the Agent Client Protocol."""
