"""The exceptions that carry the engine's messages."""


class GraveyardError(Exception):
    """The base class. `message` states the cause, and `help` a remedy if the engine has one."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message if help is None else f"{message}\nhelp: {help}")
        self.message = message
        self.help = help


class InputError(GraveyardError, ValueError):
    """The study, the data or an argument is invalid."""


class EngineError(GraveyardError, RuntimeError):
    """The engine could not finish, for example because a disk is full or every fit failed."""
