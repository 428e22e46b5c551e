"""The offline summariser, and the one that asks a model."""
