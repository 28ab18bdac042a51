"""Transcription and speech: hosted back ends, embedded models and speakable text. Knows nothing of the kernel."""
