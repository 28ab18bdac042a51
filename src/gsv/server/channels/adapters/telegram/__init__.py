"""Telegram, by long polling. Only `adapter` imports aiogram."""
