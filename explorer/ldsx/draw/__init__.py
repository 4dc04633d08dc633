"""Pictures of LDS: one model, drawn as plain text, as Rich text and as SVG.

`draw_map`, `draw_banks` and `draw_timeline` each make a `Picture`; `to_text`, `to_rich` and
`to_svg` each show one. `picture.py` has the parts from which to make others.
"""

from typing import TYPE_CHECKING

from ldsx.base.exports import lazy_exports

if TYPE_CHECKING:
    from ldsx.draw.banks import BankUse, bank_use, draw_banks, heading_of
    from ldsx.draw.lds_map import Focus, block_in_words, draw_map, name_of, totals
    from ldsx.draw.palette import DARK, LIGHT, TERMINAL, Palette, blend
    from ldsx.draw.picture import VERDICTS, Picture, stack
    from ldsx.draw.regions import buffer_inks, extent_of
    from ldsx.draw.scale import zoomed
    from ldsx.draw.styled import segments, style_of, to_rich
    from ldsx.draw.svg import Theme, to_svg
    from ldsx.draw.text import to_text
    from ldsx.draw.timeline import draw_timeline, interval_of, intervals_in, shows_bytes
    from ldsx.draw.touched import OpLines, bytes_touched
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "banks": "BankUse bank_use draw_banks heading_of",
            "lds_map": "Focus block_in_words draw_map totals name_of",
            "palette": "DARK LIGHT TERMINAL Palette blend",
            "picture": "VERDICTS Picture stack",
            "regions": "buffer_inks extent_of",
            "scale": "zoomed",
            "styled": "segments style_of to_rich",
            "svg": "Theme to_svg",
            "text": "to_text",
            "timeline": "draw_timeline interval_of intervals_in shows_bytes",
            "touched": "OpLines bytes_touched",
        },
    )

__all__ = [
    "DARK",
    "LIGHT",
    "TERMINAL",
    "VERDICTS",
    "BankUse",
    "Focus",
    "OpLines",
    "Palette",
    "Picture",
    "Theme",
    "bank_use",
    "blend",
    "block_in_words",
    "buffer_inks",
    "bytes_touched",
    "draw_banks",
    "draw_map",
    "draw_timeline",
    "extent_of",
    "heading_of",
    "interval_of",
    "intervals_in",
    "name_of",
    "segments",
    "shows_bytes",
    "stack",
    "style_of",
    "to_rich",
    "to_svg",
    "to_text",
    "totals",
    "zoomed",
]
