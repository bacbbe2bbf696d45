"""The package's one exception, and its one warning."""
import inspect
import warnings


class Error(Exception):
    """`detail` says what went wrong, and `pointer` is the JSON pointer of the field at fault, or empty.

    `status` is the HTTP status of a refusal. It is None if nothing answered, if a job gave no result, or if the
    request could not be sent. `type`, such as "costate:name_taken", is what a program should decide by. It is None
    unless the daemon refused the request or the job failed.
    """

    def __init__(self, detail: str, status: int | None = None, pointer: str = "", type: str | None = None) -> None:
        super().__init__(f"{pointer}: {detail}" if pointer else detail)
        self.detail = detail
        self.status = status
        self.pointer = pointer
        self.type = type


class ResultWarning(UserWarning):
    """One of a result's `warnings`: something that is right, but may surprise."""


def warn(sentence: str) -> None:
    """Blames the nearest caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(sentence, ResultWarning, stacklevel=level)
