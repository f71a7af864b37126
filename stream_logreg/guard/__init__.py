"""The guard on a live source: `alarms` when the `presence` of a class or a field ends, and notes of `drift`."""
