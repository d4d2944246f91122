"""What people look at: views, pages, commands and the log."""

TALLY_HEADING = "toolmend tally, in flows:"  # `toolmend launch` finds the tally in its log by this line.
