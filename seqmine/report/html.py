"""Self-contained pages: templates, styles and scripts in one file."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from seqmine.text import words


def render_page(
    template: str | Template,
    scripts: Sequence[str] = (),
    styles: Sequence[str] = (),
    *,
    plotly: bool = True,
    **context: Any,
) -> str:
    """Render a template that extends `base.html`, with these files of `assets/` beside the shared ones.

    The page's own policy lets only those scripts run, and lets nothing be fetched. Only a page with charts
    of `charts.py` needs `plotly`, which takes 4.7 MB.
    """
    sources = [_asset(name) for name in ("print.js", *scripts)]
    if plotly:
        from plotly.offline import get_plotlyjs

        # It comes late, so that the text and the tables work while it loads.
        sources += [get_plotlyjs(), _asset("charts.js")]
    policy = "; ".join(
        (
            "default-src 'none'",
            "img-src data:",
            "style-src 'unsafe-inline'",
            "base-uri 'none'",
            "form-action 'none'",
            "script-src " + " ".join(map(_fingerprint, sources)),
        )
    )
    style = "".join(map(_asset, ["style.css", *styles]))
    return render(template, style=style, scripts=sources, policy=policy, **context)


def render(template: str | Template, **context: Any) -> str:
    """Every value is escaped, and a name that the context lacks is an error."""
    return _environment().get_template(template).render(context)


def template_of(package: str, name: str) -> Template:
    """One in another package's `templates`. It may extend and import those here."""
    return PackageLoader(package).load(_environment(), name, _environment().make_globals(None))


def json_size(data: object) -> int:
    """The bytes that the data takes in a page."""
    return len(_environment().call_filter("tojson", data).encode())


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("seqmine.report"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=words.number,
        percent=words.percent,
        plural=words.plural,
        date=words.date_in_words,
        setting=words.setting_in_words,
        window=words.window_in_words,
    )
    environment.tests["name"] = lambda part: isinstance(part, words.Name)
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "ensure_ascii": False,
        "allow_nan": False,
    }
    return environment


def _asset(name: str) -> str:
    return (files("seqmine.report") / "assets" / name).read_text(encoding="utf-8")


def _fingerprint(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
