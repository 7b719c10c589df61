id: voicemail
kind: transcription
model: {provider: openai, name: gpt-transcribe}
instruction: A customer's message to a bicycle shop.
settings: {language: en}
