"""A report as HTML that needs no other file, script or connection."""

import base64
import functools
from importlib import resources
from typing import Any

import jinja2

from fastsim.evaluation.report.grid import paragraphs, shown_rows
from fastsim.figures import Plot, image
from fastsim_store.support.display import printable


def html(*, whole_page: bool, **content: Any) -> str:
    """Render a report as a page of its own, or as a fragment for a notebook."""
    return _template().render(whole_page=whole_page, **content)


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals.update(paragraphs=paragraphs, shown_rows=shown_rows, address=_address)
    source = resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
    return environment.from_string(source)


def _address(plot: Plot) -> str:
    drawing = base64.b64encode(image(plot, "svg")).decode()
    return f"data:image/svg+xml;base64,{drawing}"
