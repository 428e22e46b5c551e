"""The live proxy, and the API behind the SillyTavern extension."""
