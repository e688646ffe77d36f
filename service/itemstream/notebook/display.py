"""HTML for notebooks, in which users' text stays text."""

from collections.abc import Iterable, Sequence
from html import escape

ROWS_SHOWN = 10


def html_text(text: str) -> str:
    return f'<p class="tex2jax_ignore mathjax_ignore">{escape(text)}</p>'


def html_table(names: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Items stay text: markup is escaped, and the classes keep Jupyter from typesetting $...$."""
    head = "".join(f"<th>{escape(name)}</th>" for name in names)
    body = "".join(
        "<tr>" + "".join(f"<td>{escape(_shown(cell))}</td>" for cell in row) + "</tr>"
        for row in rows
    )
    return f'<table class="tex2jax_ignore mathjax_ignore"><tr>{head}</tr>{body}</table>'


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
