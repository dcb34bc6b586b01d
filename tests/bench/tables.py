"""Markdown tables."""

from collections.abc import Iterable, Sequence

Cells = Sequence[str]


def section(title: str, headings: Cells, rows: Iterable[Cells], note: str = "") -> str:
    """A table under a title, or nothing if it has no rows."""
    body = [[cell.replace("|", "\\|") for cell in row] for row in rows]
    if not body:
        return ""
    widths = [max(map(len, column)) for column in zip(headings, *body, strict=True)]
    lines = [headings, ["-" * width for width in widths], *body]
    table = "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
    return "".join(f"{part}\n\n" for part in (f"## {title}", note, table) if part)
