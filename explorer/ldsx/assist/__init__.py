"""What an editor shows about a document, as plain data: offsets, labels, Markdown and pictures.

`describe`, `outline`, `complete` and `rename` need only the syntax tree, and answer at once.
`explain`, `hints` and `summarize` analyse kernels.
"""

from typing import TYPE_CHECKING

from ldsx.base.exports import lazy_exports

if TYPE_CHECKING:
    from ldsx.assist.completion import complete
    from ldsx.assist.descriptions import (
        Description,
        definition_at,
        describe,
        generic_form,
        is_source_name,
        kernel_line,
        origin,
        origin_on,
    )
    from ldsx.assist.explanations import Paragraph, Pointed, explain
    from ldsx.assist.inlay_hints import hints
    from ldsx.assist.lowered import buffer_names, lds_instructions, machine_map
    from ldsx.assist.markdown import code, escaped, fenced, plain_text, table
    from ldsx.assist.outlines import OutlineEntry, folds, outline
    from ldsx.assist.placed import Pictures, PlacedKernel
    from ldsx.assist.preconditions import precondition, ruling_out
    from ldsx.assist.previews import banks_after
    from ldsx.assist.source_lines import buffer_at, explain_line, line_hints
    from ldsx.assist.summary import kernels_in, name_extent, summarize
    from ldsx.assist.text_edits import expected_error, renamable, rename
    from ldsx.assist.tokens import MAX_COLUMNS, Token, TokenKind, first_use, names_in, tokens_in
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "completion": "complete",
            "descriptions": (
                "Description definition_at describe generic_form is_source_name "
                "kernel_line origin origin_on"
            ),
            "explanations": "Paragraph Pointed explain",
            "inlay_hints": "hints",
            "lowered": "buffer_names lds_instructions machine_map",
            "markdown": "code escaped fenced plain_text table",
            "outlines": "OutlineEntry folds outline",
            "placed": "Pictures PlacedKernel",
            "preconditions": "precondition ruling_out",
            "previews": "banks_after",
            "source_lines": "buffer_at explain_line line_hints",
            "summary": "kernels_in name_extent summarize",
            "text_edits": "expected_error renamable rename",
            "tokens": "MAX_COLUMNS Token TokenKind first_use names_in tokens_in",
        },
    )

__all__ = [
    "MAX_COLUMNS",
    "Description",
    "OutlineEntry",
    "Paragraph",
    "Pictures",
    "PlacedKernel",
    "Pointed",
    "Token",
    "TokenKind",
    "banks_after",
    "buffer_at",
    "buffer_names",
    "code",
    "complete",
    "definition_at",
    "describe",
    "escaped",
    "expected_error",
    "explain",
    "explain_line",
    "fenced",
    "first_use",
    "folds",
    "generic_form",
    "hints",
    "is_source_name",
    "kernel_line",
    "kernels_in",
    "lds_instructions",
    "line_hints",
    "machine_map",
    "name_extent",
    "names_in",
    "origin",
    "origin_on",
    "outline",
    "plain_text",
    "precondition",
    "renamable",
    "rename",
    "ruling_out",
    "summarize",
    "table",
    "tokens_in",
]
