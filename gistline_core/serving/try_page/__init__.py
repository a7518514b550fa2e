"""The page on which a user tries the model and corrects its answers."""

from pathlib import Path

from fastapi.responses import HTMLResponse

_FOLDER = Path(__file__).parent
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:; "
    "frame-ancestors 'none'"
)


def page_response() -> HTMLResponse:
    """The page with its style and script inside it, since a browser would ask for those without the token."""
    page = (_FOLDER / "page.html").read_text(encoding="utf-8")
    for name in ("page.css", "page.js"):
        page = page.replace(f"/* {name} */", (_FOLDER / name).read_text(encoding="utf-8"))
    return HTMLResponse(page, headers={"Content-Security-Policy": _POLICY})
