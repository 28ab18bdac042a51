"""Discord, over its gateway. Only `adapter` imports discord.py."""
