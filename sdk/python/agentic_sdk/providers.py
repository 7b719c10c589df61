"""The providers of models that the platform knows without a `baseUrl`."""

PROVIDERS = ("openai", "anthropic", "google", "deepseek", "groq", "mistral", "openrouter")
