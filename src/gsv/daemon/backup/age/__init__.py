"""Encryption in the age format (age-encryption.org/v1), as a stream, with no plain text on any disk.

pyrage does the public keys. It takes a passphrase only for data that is all in memory, and it cannot seek, as a ZIP
must. So `payload.py` and `passphrase.py` write those two parts of the format with `cryptography`.
"""
