"""Whisper and Piper, each in a child process.

The kernel uses only `backend`. Every other module runs in a child, so the kernel never loads the `voice` extra.
"""
