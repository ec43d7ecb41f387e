"""The two ways in which a study stops. Each message names the cause and the remedy."""


class InputError(ValueError):
    """A file or setting cannot be used as it stands. Exit status 2."""


class RunError(RuntimeError):
    """The input was understood, but a model or a calibration failed. Exit status 1."""
