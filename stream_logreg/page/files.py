"""The page's files."""

from importlib.resources import files


def asset(name: str) -> str:
    """A page has the part that shows the model put in."""
    text = (files(__package__) / "assets" / name).read_text("utf-8")
    return text.replace("<!-- model.html -->", asset("model.html")) if name in ("index.html", "report.html") else text
