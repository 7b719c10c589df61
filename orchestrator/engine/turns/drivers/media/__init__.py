"""The driver for `image` and `transcription` agents."""
