"""The files that SillyTavern loads (browser/ and plugin/), and how they get there. They talk to server/extension/."""
