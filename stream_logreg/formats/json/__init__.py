"""JSON Lines. `scanner` has the whole grammar, and `members` the short cut that most records take."""
