"""One opened input with its settings: the door through which front ends ask.

Importing it loads neither NumPy nor a compiler, so a command can start those side by side.
"""

from typing import TYPE_CHECKING

from ldsx.base.exports import lazy_exports

if TYPE_CHECKING:
    from ldsx.session.assembly import isa_in, producers_assembly
    from ldsx.session.batch import Batch, Checked, check_paths
    from ldsx.session.bookmarks import Bookmark, Follower, Place, lines_of, telling_line
    from ldsx.session.browsing import is_binary, listing_of, to_browse
    from ldsx.session.comparison import Table
    from ldsx.session.examination import examine_all
    from ldsx.session.fixing import Fixing
    from ldsx.session.inputs import Input
    from ldsx.session.live_verifier import LiveVerifier
    from ldsx.session.overview import Overview
    from ldsx.session.session import Session
    from ldsx.session.settings import Settings
    from ldsx.session.source_fixes import SourceFixes
    from ldsx.session.stages import NOTES, QUICK, STAGES, THOROUGH
    from ldsx.session.stepping import read_for_steps
    from ldsx.session.survey import Survey
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "assembly": "isa_in producers_assembly",
            "batch": "Batch Checked check_paths",
            "bookmarks": "Bookmark Follower Place lines_of telling_line",
            "browsing": "is_binary listing_of to_browse",
            "comparison": "Table",
            "examination": "examine_all",
            "fixing": "Fixing",
            "inputs": "Input",
            "live_verifier": "LiveVerifier",
            "overview": "Overview",
            "session": "Session",
            "settings": "Settings",
            "source_fixes": "SourceFixes",
            "stages": "NOTES QUICK STAGES THOROUGH",
            "stepping": "read_for_steps",
            "survey": "Survey",
        },
    )

__all__ = [
    "NOTES",
    "QUICK",
    "STAGES",
    "THOROUGH",
    "Batch",
    "Bookmark",
    "Checked",
    "Fixing",
    "Follower",
    "Input",
    "LiveVerifier",
    "Overview",
    "Place",
    "Session",
    "Settings",
    "SourceFixes",
    "Survey",
    "Table",
    "check_paths",
    "examine_all",
    "is_binary",
    "isa_in",
    "lines_of",
    "listing_of",
    "producers_assembly",
    "read_for_steps",
    "telling_line",
    "to_browse",
]
