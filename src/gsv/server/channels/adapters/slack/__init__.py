"""Slack, in Socket Mode. Only `adapter` imports slack-sdk."""
