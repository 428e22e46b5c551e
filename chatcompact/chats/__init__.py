"""Messages, chat files, and telling story from markup."""
