"""The Telegram bot. Only `bot_api` imports aiogram, and it is loaded only once a bot is set up."""
