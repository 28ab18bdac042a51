"""What one scripted week costs with gsv and with its peers, under Anthropic's prices and rules for caching."""
