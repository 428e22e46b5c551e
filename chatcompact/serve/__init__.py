"""The live proxy: an OpenAI-compatible server around one `Compactor`."""
