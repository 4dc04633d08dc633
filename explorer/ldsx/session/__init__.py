"""One opened input with its settings: the door through which front ends ask.

Importing it loads neither NumPy nor a compiler, so a command can start those side by side.
"""

from ldsx.session.inputs import Input
from ldsx.session.session import Session
from ldsx.session.settings import Settings

__all__ = ["Input", "Session", "Settings"]
