"""What we know of model providers: their servers, errors, prices and prompt caches."""
