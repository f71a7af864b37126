"""Learning in Ray actors, in rounds that a driver merges into one ordinary checkpoint."""
