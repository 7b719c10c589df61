"""The model providers that the platform supports without a `baseUrl`."""

PROVIDERS = ("openai", "anthropic", "google", "deepseek", "groq", "mistral", "openrouter")
