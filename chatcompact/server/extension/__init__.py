"""The Python side of the SillyTavern extension. It needs no extra, and keeps all the logic out of the JavaScript."""
