"""The one exception that users are meant to see."""


class Refusal(ValueError):
    """A stop that the user can resolve. Its message names the cause and the way out, in one or two lines."""
