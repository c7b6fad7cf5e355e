"""What every page shares. Text from files reaches a page only through Jinja's escaping or `textContent`."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

from trtrepro import __version__
from trtrepro.core.text import counted

_FOLDER = Path(__file__).parent
_SIGNS = {"bad": "✕", "unknown": "!", "good": "✓", "plain": "•"}


def _joined(names: Sequence[str]) -> str:
    return "\n".join((_FOLDER / name).read_text(encoding="utf-8") for name in names)


def _policy_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def framed(name: str, styles: Sequence[str], scripts: Sequence[str], **values: object) -> str:
    """The template of that name, with the shared style and script before its own."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"signs": _SIGNS, "counted": counted}
    style, script = _joined(["frame.css", *styles]), _joined(["frame.js", *scripts])
    policy = f"default-src 'none'; style-src {_policy_source(style)}; script-src {_policy_source(script)}"
    template = environment.get_template(name)
    return template.render(style=style, script=script, policy=policy, version=__version__, **values)
