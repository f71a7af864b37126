"""Learning in Ray actors, in rounds that end in one ordinary checkpoint.

`job` sets up the `driver`, whose `rounds` deal shares to a `pool` of `worker`s. In the `exchange`, each worker's
`changes` are cut into shards, which workers `merge`, and which every copy of the model then takes in.
Meanwhile workers go on learning, and `rebase` that on the merge.
"""
