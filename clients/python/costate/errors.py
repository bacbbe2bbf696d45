"""The package's one exception."""


class Error(Exception):
    """`detail` says what went wrong, and `pointer` is the JSON pointer of the field at fault, or empty.

    `status` is the HTTP status of a refusal. It is None if nothing answered, if a job gave no result, or if the
    request could not be sent.
    """

    def __init__(self, detail: str, status: int | None = None, pointer: str = "") -> None:
        super().__init__(f"{pointer}: {detail}" if pointer else detail)
        self.detail = detail
        self.status = status
        self.pointer = pointer
