"""The errors that a user can cause, each with its exit code."""


class RoofsightError(Exception):
    """A problem for the user to mend. The message names the file, the cause and the fix."""

    exit_code = 2


class InputError(RoofsightError):
    """Bad input or usage."""


class GateError(RoofsightError):
    """A gate refused the data or the model."""

    exit_code = 3
