"""What watches the learner: each Monitor sees every batch, and takes part in every save."""
