"""What goes out: predictions as text, and records to a topic."""
