"""Printing figures as Markdown, and keeping count of the targets."""


class Report:
    def __init__(self) -> None:
        self.missed: list[str] = []

    def table(self, title: str, *columns: str) -> None:
        print(f"\n## {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: object) -> None:
        print("| " + " | ".join(map(show, cells)) + " |", flush=True)

    def target(self, claim: str, holds: bool) -> None:
        if not holds:
            self.missed.append(claim)


def show(cell: object) -> str:
    """Three significant digits, with no exponent."""
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if cell >= 100 else f"{cell:#.3g}".rstrip(".")


def times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio < 100 else f"{ratio:.0f}x"
