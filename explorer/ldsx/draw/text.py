"""A picture as plain text, for pipes and editor hovers."""

from __future__ import annotations

from ldsx.draw.picture import Picture


def to_text(picture: Picture) -> str:
    return "\n".join("".join(run.text for run in row).rstrip() for row in picture.rows)
