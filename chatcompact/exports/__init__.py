"""What is written for other programs to read: SillyTavern chats, lorebooks and Markdown. Nothing here does I/O."""
