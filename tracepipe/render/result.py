"""What the Python API returns: a result's JSON, which prints as its text and shows as its page in a notebook."""

from __future__ import annotations

import contextlib
import html
from collections.abc import Callable
from typing import Any

from tracepipe.errors import TracepipeError
from tracepipe.records import plain
from tracepipe.render.brief import BRIEFS
from tracepipe.render.outputs import render

# With no `allow-same-origin`, the page's scripts cannot reach the notebook. The reader can drag the box taller.
_FRAME = (
    '<div style="height:640px;resize:vertical;overflow:hidden;padding-bottom:12px">'
    '<iframe title="tracepipe" sandbox="allow-scripts" srcdoc="{page}" '
    'style="width:100%;height:100%;box-sizing:border-box;border:1px solid #8886"></iframe></div>'
)
# Without it, a link to a section of the page would load the notebook's own address into the frame.
_OWN_LINKS = '<head><base href="about:srcdoc">'


class Result(dict[str, Any]):
    """The dictionary that `--format json` prints. `dict(result)` is a plain one."""

    def __init__(self, result: Any, lang: str, with_timelines: Callable[[], Any] | None = None) -> None:
        """Timelines need a run's raw rows, so `with_timelines` makes the result again only when a page is wanted."""
        super().__init__(plain(result))
        self._result, self._lang, self._with_timelines = result, lang, with_timelines

    def brief(self) -> dict[str, Any]:
        """What `--format brief` prints."""
        return dict(BRIEFS[self._result.VIEW].of(plain(self._result)))

    def text(self) -> str:
        """What `--all` prints."""
        return render(self._result, "text", lang=self._lang, whole=True)

    def html(self) -> str:
        """The page, as one file that works offline."""
        if self._with_timelines:
            # The runs may have been removed since. The page then has all but the timeline.
            with contextlib.suppress(TracepipeError):
                self._result, self._with_timelines = self._with_timelines(), None
        return render(self._result, "html", lang=self._lang)

    def _repr_html_(self) -> str:
        return _FRAME.format(page=html.escape(self.html().replace("<head>", _OWN_LINKS, 1)))

    def __repr__(self) -> str:
        return render(self._result, "text", lang=self._lang).rstrip("\n")

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle holds the data alone, and so needs neither the store nor this release."""
        return dict, (dict(self),)
