"""The one error that the user can fix."""


class InputError(ValueError):
    """A name, file or setting was refused. The message gives the cause and the remedy."""
