"""HTML in which every string is text, unless it was made here."""

from collections.abc import Iterable
from html import escape
from importlib.resources import files
from typing import Any

import pandas as pd

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Html(str):
    """Markup that needs no further escaping."""


def joined(parts: Iterable[Any]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def _opening(name: str, attributes: dict[str, str]) -> str:
    written = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items() if value)
    return f"<{name}{written}>"


def tag(name: str, *children: Any, **attributes: str) -> Html:
    return Html(f"{_opening(name, attributes)}{joined(children)}</{name}>")


def image(source: str, description: str) -> Html:
    return Html(_opening("img", {"src": source, "alt": description}))


def section(heading: str, *children: Any) -> Html:
    return tag("section", tag("h2", heading), *children, id=heading.lower().replace(" ", "-"))


def _cell_text(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)


def table(frame: pd.DataFrame) -> Html:
    kinds = ["number" if pd.api.types.is_numeric_dtype(kind) else "" for kind in frame.dtypes]

    def row(name: str, values: Iterable[Any]) -> Html:
        return tag("tr", *(tag(name, _cell_text(cell), class_=kind) for cell, kind in zip(values, kinds, strict=True)))

    body = (row("td", values) for values in frame.itertuples(index=False))
    return tag("div", tag("table", tag("thead", row("th", frame.columns)), tag("tbody", *body)), class_="table")


def page(title: str, sections: Iterable[Html]) -> str:
    style = Html(files(__package__).joinpath("style.css").read_text(encoding="utf-8"))
    head = Html(
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<link rel="icon" href="data:,">'  # or a browser asks the server for one
    )
    body = tag("body", tag("main", tag("h1", title), *sections))
    document = tag("html", tag("head", head, tag("title", title), tag("style", style)), body, lang="en")
    return f"<!DOCTYPE html>\n{document}\n"
