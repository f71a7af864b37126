"""The Python library: data in memory, on the engine and checkpoint that the command uses."""
