"""Finding what 0.1.0 stored: paid summaries, pins and corrections.

It named them by its own reading of a chat and its own prompts, so those are kept here, frozen, only to work out names.
"""
