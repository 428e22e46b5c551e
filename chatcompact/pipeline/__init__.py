"""Following a chat, getting its notes, building its memory and editing it: where decisions meet the store."""
