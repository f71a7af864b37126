"""Where records come from, and where to go on in each. `source` has the interface, and `choice` picks one."""
