"""Reading prose without a model: story and markup, words, sentences, who speaks them, and which seem to matter."""
