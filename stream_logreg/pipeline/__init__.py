"""From sources to a saved model: decoding, the flood gate, the shuffle, the join, the learner and the saver."""
