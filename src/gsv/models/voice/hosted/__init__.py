"""Back ends that are reached over HTTP: Workers AI, and anything that speaks OpenAI's audio API."""
