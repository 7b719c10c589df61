id: poster
kind: image
model:
  provider: openai
  name: gpt-image-2.5-flare
  providerOptions:
    openai: {quality: low, outputFormat: png}
instruction: A travel poster in flat colours, without lettering.
prompt: "It shows {{userQuery}}."
settings: {n: 1, size: 1024x1536}
