"""Bills: a chat played turn by turn under each policy, and what the cache has cost and saved."""
