"""Chapters, the fold plan, recall and the prompt's layout. Decisions only: nothing here does I/O."""
