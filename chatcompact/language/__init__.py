"""Reading prose without a model: words, sentences, who speaks them, and which seem to matter."""
