"""Matching region braces: flat statements become nested ops.

Folding runs once on each piece, and again on what the pieces leave open.
"""

from __future__ import annotations

from dataclasses import field
from itertools import islice

from ldsx.base.records import record
from ldsx.syntax.limits import require_shallow
from ldsx.syntax.ops import Block, Op, Region, Span
from ldsx.syntax.statements import Close, Event, Flaw, Label, Open

_MOST_SEARCHED = 200


@record(frozen=False)
class Folded:
    events: list[Event] = field(default_factory=list)
    """Whole ops, and the braces and labels that found no partner."""
    flaws: list[Flaw] = field(default_factory=list)
    tidy: bool = True
    """Each matched `}` was indented like its op, so folding by indentation would agree."""


def fold(events: list[Event], by_indent: bool = False, final: bool = False) -> Folded:
    """Nest the events. `by_indent` trusts indentation over brace counts, to mend broken text."""
    folded = Folded()
    stack: list[tuple[Open, list[Event]]] = []

    def finish(close: Close | None) -> None:
        opened, inside = stack.pop()
        head = opened.head
        if close is None:
            brace = Span(head.piece, head.end - 1, head.end)
            folded.flaws.append(Flaw(brace, f"this '{{' of '{head.name}' is never closed"))
        (stack[-1][1] if stack else folded.events).append([_build(head, inside, close)])

    def stray(close: Close) -> None:
        brace = Span(close.tail.piece, close.tail.start, close.tail.start + 1)
        if head := _meant_to_open(stack[-1][1] if stack else folded.events, close):
            end = head.start + len(head.text.rstrip())
            folded.flaws.append(Flaw(Span(head.piece, end - 1, end), "expected '{' after this"))
        else:
            folded.flaws.append(Flaw(brace, "this '}' closes nothing"))

    for event in events:
        if isinstance(event, Close):
            while by_indent and stack and _outdent(stack[-1][0], event) > 0:
                finish(None)
            if stack and by_indent and _outdent(stack[-1][0], event) < 0:
                stray(event)
                continue
            if stack and _outdent(stack[-1][0], event):
                folded.tidy = False
            if stack and not event.reopens:
                finish(event)
                continue
            if not stack and final:
                stray(event)
                continue
        elif final and by_indent and _starts_function(event):
            while any(opened.head.is_function for opened, _ in stack):
                finish(None)
        if isinstance(event, Open):
            stack.append((event, []))
            require_shallow(len(stack), event.head.piece, event.head.start)
        else:
            (stack[-1][1] if stack else folded.events).append(event)
    while final and stack:
        finish(None)
    for opened, inside in stack:
        folded.events += [opened, *inside]
    return folded


def _outdent(opened: Open, close: Close) -> int:
    return 0 if opened.indent is None or close.indent is None else opened.indent - close.indent


def _meant_to_open(before: list[Event], close: Close) -> Op | None:
    """The op indented like a stray `}`, with only deeper ones between them."""
    ops = (op for event in reversed(before) if isinstance(event, list) for op in reversed(event))
    for count, op in enumerate(islice(ops, _MOST_SEARCHED)):
        indent = op.start - op.piece.text.rfind("\n", 0, op.start) - 1
        if close.indent is None or indent <= close.indent:
            return op if count and indent == close.indent and not op.regions else None
    return None


def _starts_function(event: Event) -> bool:
    if isinstance(event, Open):
        return event.head.is_function
    return isinstance(event, list) and event[0].is_function


def _build(head: Op, inside: list[Event], close: Close | None) -> Op:
    regions: list[Region] = []
    tails: list[Span] = []
    blocks: list[Block] = []
    for event in [*inside, close]:
        if isinstance(event, list):
            if not blocks:
                blocks.append(Block(None, (), []))
            blocks[-1].ops.extend(event)
        elif isinstance(event, Label):
            blocks.append(Block(event.name, event.arguments, [], event.span))
        else:
            regions.append(tuple(blocks) or (Block(None, (), []),))
            blocks = []
            if isinstance(event, Close):
                tails.append(event.tail)
    return Op(
        head.name,
        head.results,
        head.text,
        head.after_name,
        head.piece,
        head.start,
        head.end,
        tuple(regions),
        tuple(tails),
    )
