"""The guard on a live source: `alarms` when a `presence` ends or a level `shifts`, and notes of `drift`."""
