"""The Settings section, whose tabs are declared by the modules here."""
