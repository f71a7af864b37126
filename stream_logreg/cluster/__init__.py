"""Learning in Ray actors, in rounds that a driver merges into one ordinary checkpoint.

`job` sets up the `driver`, whose `rounds` deal `pieces` to a `pool` of `worker`s, and `merge` their `changes`.
"""
