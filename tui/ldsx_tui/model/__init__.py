"""What the app shows, as plain data. Nothing here knows Textual, and most of it may block."""
