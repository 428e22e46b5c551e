"""The embedded summariser, and the one that asks a model."""
