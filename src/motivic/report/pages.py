"""Joins a template, its styles and its scripts into one file that needs no network."""

from functools import cache
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment

PAGE_FOLDER = Path(__file__).parent / "page"


def render_page(template: str, **values: Any) -> str:
    html = _templates().get_template(template).render(values)
    # A file name that is not UTF-8 leaves lone surrogates in a title, and those cannot be saved.
    return html.encode(errors="replace").decode()


def notebook_html(html: str) -> str:
    """A page in a frame of its own, so that it shares no style, script or key with the notebook."""
    return (
        '<iframe title="Motivic" sandbox="allow-scripts" allow="autoplay" '
        f'style="width: 100%; height: 760px; border: 0" srcdoc="{escape(html)}"></iframe>'
    )


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(PAGE_FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.globals["contents"] = lambda name: (PAGE_FOLDER / name).read_text(encoding="utf-8")
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates
