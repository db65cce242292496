"""What the files of a run hold, also where no reader would see it."""

import html
import re
from base64 import b64decode, b64encode

DATA_URI = re.compile(r"data:([\w/+]+);base64,([\w+/=]*)")


def all_text(file):
    """A page's source in lower case, with its downloads decoded and without its pictures."""

    def decoded(uri):
        return "" if uri[1].startswith("image/") else b64decode(uri[2]).decode()

    return html.unescape(DATA_URI.sub(decoded, file.read_text("utf-8"))).lower()


def pictures(file):
    found = DATA_URI.findall(file.read_text("utf-8"))
    return {content for kind, content in found if kind.startswith("image/")}


def check_confidential(results, canaries, figures=()):
    """The canaries, and the figures whose names end so, are in cases.html and in nothing shared."""
    shared = [all_text(results / name) for name in ("report.html", "work/findings.html")]
    shared += [file.name for file in (results / "figures").iterdir()]
    cases = all_text(results / "cases.html")
    for canary in canaries:
        assert not any(canary.lower() in text for text in shared), canary
        assert canary.lower() in cases, canary

    def drawn(pattern):
        return {b64encode(file.read_bytes()).decode() for file in results.glob(pattern)}

    assert pictures(results / "report.html") == drawn("figures/*.png")
    assert pictures(results / "cases.html") >= drawn("case-figures/*.png")
    for name in figures:
        assert drawn(f"case-figures/*{name}.png"), name
        assert not list(results.glob(f"figures/*{name}.*")), name
