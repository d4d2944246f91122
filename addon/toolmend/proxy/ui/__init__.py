"""What people look at: views, pages, commands and the log."""
