from hypothesis import settings

# Seeded, so that a failure repeats; no deadline, because a first example may compile.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
