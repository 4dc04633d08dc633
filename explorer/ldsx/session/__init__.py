"""One opened input with its settings: the door through which front ends ask.

Importing it loads neither NumPy nor a compiler, so a command can start those side by side.
"""

from typing import TYPE_CHECKING

from ldsx.base.exports import lazy_exports

if TYPE_CHECKING:
    from ldsx.session.fixing import Fixing
    from ldsx.session.inputs import Input
    from ldsx.session.live_verifier import LiveVerifier
    from ldsx.session.session import Session
    from ldsx.session.settings import Settings
    from ldsx.session.survey import Survey
    from ldsx.session.bookmarks import Bookmark, Follower, Place, lines_of, telling_line
    from ldsx.session.overview import Overview
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "bookmarks": "Bookmark Follower Place lines_of telling_line",
            "fixing": "Fixing",
            "inputs": "Input",
            "live_verifier": "LiveVerifier",
            "overview": "Overview",
            "session": "Session",
            "settings": "Settings",
            "survey": "Survey",
        },
    )

__all__ = ["Bookmark", "Fixing", "Follower", "Input", "LiveVerifier", "Overview", "Place", "Session", "Settings", "Survey", "lines_of", "telling_line"]
