"""The things that users ask for, put together from the parts below. The command and the library both call these."""
