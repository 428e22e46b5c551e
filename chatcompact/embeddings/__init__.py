"""Recall by meaning. Needs an extra, and is imported only when an embedding model is named."""
