"""Where bytes come from, and the position to resume at."""
