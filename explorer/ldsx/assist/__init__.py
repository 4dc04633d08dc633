"""What an editor shows about a document, as plain data: offsets, labels, Markdown and pictures.

`describe`, `outline`, `complete` and `rename` need only the syntax tree, and answer at once.
`explain`, `hints` and `summarize` analyse kernels.
"""

from typing import TYPE_CHECKING

from ldsx.base.exports import lazy_exports

if TYPE_CHECKING:
    from ldsx.assist.completion import complete
    from ldsx.assist.descriptions import Description, definition_at, describe, generic_form, origin
    from ldsx.assist.explanations import Pointed, explain
    from ldsx.assist.inlay_hints import hints
    from ldsx.assist.lowered import buffer_names, lds_instructions
    from ldsx.assist.markdown import escaped, fenced, plain_text
    from ldsx.assist.outlines import OutlineEntry, folds, outline
    from ldsx.assist.previews import banks_after
    from ldsx.assist.summary import kernels_in, name_extent, summarize
    from ldsx.assist.text_edits import expected_error, renamable, rename
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "completion": "complete",
            "descriptions": "Description definition_at describe generic_form origin",
            "explanations": "Pointed explain",
            "inlay_hints": "hints",
            "lowered": "buffer_names lds_instructions",
            "markdown": "escaped fenced plain_text",
            "outlines": "OutlineEntry folds outline",
            "previews": "banks_after",
            "summary": "kernels_in name_extent summarize",
            "text_edits": "expected_error renamable rename",
        },
    )

__all__ = [
    "Description",
    "OutlineEntry",
    "Pointed",
    "banks_after",
    "buffer_names",
    "complete",
    "definition_at",
    "describe",
    "escaped",
    "expected_error",
    "explain",
    "fenced",
    "folds",
    "generic_form",
    "hints",
    "kernels_in",
    "lds_instructions",
    "name_extent",
    "origin",
    "outline",
    "plain_text",
    "renamable",
    "rename",
    "summarize",
]
