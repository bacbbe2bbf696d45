"""A job's progress bar."""
from typing import Any

from .wire import Json

LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"


class ProgressBar:
    """Appears at the first `show`, so a short job has none. If `visible` is None, only terminals and notebooks do."""

    def __init__(self, visible: bool | None) -> None:
        self._visible = visible
        self._bar: Any = None

    @property
    def hidden(self) -> bool:
        return self._visible is False or self._bar is not None and bool(self._bar.disable)

    def show(self, type: str, state: str, progress: Json) -> None:
        if self.hidden:
            return
        label = progress.get("phase", state)
        if self._bar is None:
            from tqdm.auto import tqdm  # slow to import
            disable: Any = False if self._visible else None
            self._bar = tqdm(desc=label, total=1, bar_format=LAYOUT, disable=disable)
        self._bar.n = progress["fraction"]
        self._bar.set_description_str(label, refresh=False)
        if progress.get("objective") is not None:
            objective = "cost" if type in ("plan", "closed_loop") else "loss"
            self._bar.set_postfix_str(f"iteration {progress['iteration']}, {objective} {progress['objective']:.4g}",
                                      refresh=False)
        self._bar.refresh()

    def close(self, type: str, state: str, progress: Json) -> None:
        if self._bar is not None:
            self.show(type, state, progress)
            self._bar.close()
