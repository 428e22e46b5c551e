"""Chat files and requests in, and files for other programs out."""
