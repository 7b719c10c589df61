"""The model providers that the orchestrator supports without a `baseUrl`."""

PROVIDERS = ("openai", "anthropic", "google", "deepseek", "groq", "mistral", "openrouter")
