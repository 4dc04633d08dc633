"""Pictures of LDS: one model, drawn as plain text, as Rich text and as SVG.

`lds_map.draw_map`, `banks.draw_banks` and `timeline.draw_timeline` each make a `Picture`.
`text.to_text`, `styled.to_rich` and `svg.to_svg` each show one.
"""
