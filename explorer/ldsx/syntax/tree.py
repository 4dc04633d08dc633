"""A whole file, read. Pieces whose text is unchanged are taken from the previous tree."""

from __future__ import annotations

import gc
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate, pairwise

from ldsx.base.cancel import give_way
from ldsx.base.errors import LdsxError, PlacedError
from ldsx.base.records import record
from ldsx.syntax.aliases import Aliases
from ldsx.syntax.changes import change_between
from ldsx.syntax.chunks import Stretch, first_of_each_chunk, separators_in, split_file_parts
from ldsx.syntax.languages import SNIFFED, language_of
from ldsx.syntax.limits import MAX_LINES, OverLimitError
from ldsx.syntax.llvm.spelling import has_block_comment
from ldsx.syntax.mlir.reader import read_mlir
from ldsx.syntax.nesting import Folded, fold
from ldsx.syntax.ops import Language, Op, Piece, Span
from ldsx.syntax.pasted import require_clean
from ldsx.syntax.statements import PROSE, Alias, Close, Flaw, Open, Statements

_FUNCTION = (re.compile(r"\.func\b"), re.compile(r'[ \t]*"?\w+\.func\b'))
_LLVM_FUNCTION = (re.compile("define "), re.compile("define "))
# Every hundredth value cuts a long function, so that an edit rereads little of it.
_MILESTONE = (re.compile("00 = "), re.compile(r"[ \t]*%[\w$.]*00 = \"?[a-z]\w*\.\w"))
_LONG_PIECE = 1 << 15
_LONGEST_KEYSTROKE = 100
_DIRECTIVE = re.compile("ldsx:")
_LONE_RETURN = re.compile(r"\r(?!\n)")


class _Cut(Enum):
    """Why a piece begins where it does."""

    CHUNK = auto()
    FUNCTION = auto()
    MILESTONE = auto()


class _Reading:
    """A piece, with all that can be known from its text alone."""

    def __init__(self, text: str, reader: Callable[[Piece], Statements]) -> None:
        self.piece = Piece(text)
        self.newlines = text.count("\n")
        self.statements = reader(self.piece)

    @cached_property
    def by_braces(self) -> Folded:
        return fold(self.statements.events)

    @cached_property
    def by_indent(self) -> Folded:
        return self.by_braces if self.by_braces.tidy else fold(self.statements.events, True)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.piece.text))]


@record(eq=False)
class Chunk:
    """A file of its own to the compiler: what `// -----` lines or `split-file` set apart."""

    start: int
    end: int
    ops: list[Op]
    aliases: Aliases
    definitions: list[Alias]
    prose: list[Op]
    """Lines around the IR that are not IR, such as a shell prompt."""


class Tree:
    """The ops and syntax errors of a text. Offsets count characters; lines and columns from 1."""

    def __init__(self, text: str, previous: Tree | None = None) -> None:
        self.text = text = _LONE_RETURN.sub("\n", text) if "\r" in text else text
        self.change = change_between(previous.text if previous else "", text)
        """What differs from the previous tree's text."""
        start, _, new_end = self.change
        if not previous or new_end - start > _LONGEST_KEYSTROKE:
            require_clean(text)
        self.language: Language = (
            previous.language if previous and start >= SNIFFED else language_of(text)
        )
        edited = self.change.lines_in(text)
        self.has_directives: bool = (
            _DIRECTIVE.search(edited if previous and not previous.has_directives else text)
            is not None
        )
        is_assembly = self.language == "amdgcn"
        may_split = not previous or previous._parts or "--- " in edited or "split-file" in edited
        self._parts: dict[int, bool] = (
            split_file_parts(text) if may_split and not is_assembly else {}
        )
        # A `/* */` may hold whole functions, so nothing after one can be read by itself.
        # In assembly, symbols and descriptors reach across functions too.
        self._uncut: bool = is_assembly or (self.language == "llvm" and has_block_comment(text))
        if previous and (previous.language != self.language or previous._parts or self._parts):
            previous = None
        if previous and (previous._uncut or self._uncut) and text != previous.text:
            previous = None
        self._own_lines: list[int] = []
        self._file_lines: list[int] = []
        self.chunks: list[Chunk] = []
        self.flaws: list[Flaw] = []
        self._readings: list[_Reading] = []
        self._starts: list[int] = []
        self._cuts: list[_Cut] = []
        if not previous and len(text) > MAX_LINES and text.count("\n") > MAX_LINES:
            raise LdsxError(f"the text is over the limit of {MAX_LINES:,} lines")
        try:
            with _collector_paused():
                if previous:
                    self._reread(previous)
                else:
                    self._read(0, len(text), _Cut.CHUNK, [])
                self._index = {each.piece: n for n, each in enumerate(self._readings)}
                self._add_chunks([chunk.aliases for chunk in previous.chunks] if previous else [])
        except OverLimitError as error:
            raise PlacedError(error.line_in(text), str(error)) from None
        self._first_lines = list(accumulate([r.newlines for r in self._readings], initial=1))
        self.flaws.sort(key=lambda flaw: self.offset(flaw.span))

    def _reread(self, old: Tree) -> None:
        """Cut anew only between the nearest cuts that the edit cannot have moved."""
        start, old_end, new_end = self.change
        first = max(0, bisect_left(old._starts, old.text.rfind("\n", 0, start) + 1) - 1)
        last = bisect_right(old._starts, old_end)
        near = first, last
        while old._cuts[first] is _Cut.MILESTONE:
            first -= 1
        while last < len(old._cuts) and old._cuts[last] is _Cut.MILESTONE:
            last += 1
        is_inside = first < near[0] and near[1] < last
        if is_inside := is_inside and self._stays_long(old, first, last):
            first, last = near
        later = [each + new_end - old_end for each in old._starts[last:]]
        self._readings, self._starts = old._readings[:first], old._starts[:first]
        self._cuts = old._cuts[:first]
        end = later[0] if later else len(self.text)
        known = old._readings[first:last]
        self._read(old._starts[first], end, old._cuts[first], known, is_inside)
        self._readings += old._readings[last:]
        self._starts += later
        self._cuts += old._cuts[last:]

    def _stays_long(self, old: Tree, first: int, last: int) -> bool:
        """The function of these pieces is long after the edit too, which did not split it."""
        edited = self.change.lines_in(self.text)
        if ".func" in edited or "// -----" in edited:
            return False
        end = old._starts[last] if last < len(old._starts) else len(old.text)
        return end - old._starts[first] + len(self.text) - len(old.text) > _LONG_PIECE

    def _read(
        self, start: int, end: int, first: _Cut, known: list[_Reading], is_inside: bool = False
    ) -> None:
        """`is_inside` says that all of this text lies within one long function."""
        reader = read_mlir
        if self.language == "llvm":
            from ldsx.syntax.llvm.reader import read_llvm_ir

            reader = read_llvm_ir
        elif self.language == "amdgcn":
            from ldsx.syntax.amdgcn.reader import read_assembly

            reader = read_assembly
        spare: dict[str, list[_Reading]] = {}
        for reading in reversed(known):
            spare.setdefault(reading.piece.text, []).append(reading)
        between = ((*each, _Cut.MILESTONE) for each in self._cut(start, end, *_MILESTONE))
        for low, high, cut in between if is_inside else self._pieces(start, end):
            give_way()
            text = self.text[low:high]
            own_reader = reader if self._parts.get(low, True) else _read_prose
            self._readings.append(
                same.pop() if (same := spare.get(text)) else _Reading(text, own_reader)
            )
            self._starts.append(low)
            self._cuts.append(first if low == start else cut)

    def _pieces(self, start: int, end: int) -> Iterator[tuple[int, int, _Cut]]:
        text, function = self.text, _LLVM_FUNCTION if self.language == "llvm" else _FUNCTION
        if self.language == "amdgcn":
            yield start, end, _Cut.CHUNK
            return
        separators = {start, *separators_in(text, start, end), *self._parts}
        for chunk_start, chunk_end in pairwise([*sorted(separators), end]):
            if self._uncut or not self._parts.get(chunk_start, True):
                yield chunk_start, chunk_end, _Cut.CHUNK
                continue
            for low, high in self._cut(chunk_start, chunk_end, *function):
                cut = _Cut.CHUNK if low == chunk_start else _Cut.FUNCTION
                is_long = high - low > _LONG_PIECE and self.language == "mlir"
                for piece in self._cut(low, high, *_MILESTONE) if is_long else [(low, high)]:
                    yield *piece, cut
                    cut = _Cut.MILESTONE

    def _cut(
        self, start: int, end: int, hint: re.Pattern[str], line: re.Pattern[str]
    ) -> Iterator[tuple[int, int]]:
        """Cut before each line that matches. Searching for a literal hint first is 20x faster."""
        text = self.text
        for found in hint.finditer(text, start, end):
            at = found.start()
            at = text.rfind("\n", max(start, at - 500), at) + 1
            if at > start and line.match(text, at):
                yield start, at
                start = at
        yield start, end

    def _add_chunks(self, known: list[Aliases]) -> None:
        chunk = _Cut.CHUNK
        firsts = [n for n, cut in enumerate(self._cuts) if cut is chunk]
        if firsts[1:]:
            stretches = [self._stretch(*span) for span in pairwise([*firsts, len(self._cuts)])]
            firsts = [firsts[index] for index in first_of_each_chunk(stretches)]
        for count, (first, last) in enumerate(pairwise([*firsts, len(self._cuts)])):
            end = self._starts[last] if last < len(self._starts) else len(self.text)
            readings = self._readings[first:last]
            self._add_chunk(self._starts[first], end, readings, known[count : count + 1])

    def _stretch(self, first: int, last: int) -> Stretch:
        readings, start = self._readings[first:last], self._starts[first]
        events = [event for reading in readings for event in reading.by_braces.events]
        return Stretch(
            sum(isinstance(e, Open) - (isinstance(e, Close) and not e.reopens) for e in events),
            bool(events),
            frozenset(alias.name for reading in readings for alias in reading.statements.aliases),
            start in self._parts or self.text.startswith("// -----// ", start),
        )

    def _add_chunk(
        self, start: int, end: int, readings: list[_Reading], known: list[Aliases]
    ) -> None:
        folded = _link([reading.by_braces for reading in readings], by_indent=False)
        if folded.flaws:
            mended = _link([reading.by_indent for reading in readings], by_indent=True)
            folded = mended if len(mended.flaws) <= len(folded.flaws) else folded
        self.flaws += folded.flaws
        self.flaws += [flaw for reading in readings for flaw in reading.statements.flaws]
        definitions = [alias for reading in readings for alias in reading.statements.aliases]
        values = {alias.name: alias.value for alias in definitions}
        aliases = known[0] if known and known[0].values == values else Aliases(values)
        ops = [op for event in folded.events if isinstance(event, list) for op in event]
        prose = [op for op in ops if op.name == PROSE]
        ops = [op for op in ops if op.name != PROSE]
        self.chunks.append(Chunk(start, end, ops, aliases, definitions, prose))

    def offset(self, place: Op | Span) -> int:
        return self._starts[self._index[place.piece]] + place.start

    def own_end(self, place: Op | Span) -> int:
        """The offset just past a span, or past an op's text before any region."""
        return self.offset(place) + place.end - place.start

    def extent(self, op: Op) -> tuple[int, int]:
        """The offsets of an op's whole text, regions included."""
        last: Op | Span = op
        while isinstance(last, Op) and last.regions:
            if len(last.tails) == len(last.regions):
                last = last.tails[-1]
            elif inner := last.regions[-1][-1].ops:
                last = inner[-1]
            else:
                break
        return self.offset(op), self.own_end(last)

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset."""
        index = bisect_right(self._starts, offset) - 1
        offset -= self._starts[index]
        starts = self._readings[index].line_starts
        row = bisect_right(starts, offset) - 1
        return self._in_file(self._first_lines[index] + row), offset - starts[row] + 1

    def line(self, place: Op | Span) -> int:
        index = self._index[place.piece]
        row = bisect_right(self._readings[index].line_starts, place.start) - 1
        return self._in_file(self._first_lines[index] + row)

    def renumber(self, runs: list[tuple[int, int]]) -> None:
        """For excerpts of a file: each run's first line in this text, and in that file."""
        self._own_lines, self._file_lines = [own for own, _ in runs], [line for _, line in runs]

    def _in_file(self, own: int) -> int:
        if not (run := bisect_right(self._own_lines, own)):
            return own
        return self._file_lines[run - 1] + own - self._own_lines[run - 1]

    def _in_text(self, line: int) -> int:
        """A line between two excerpts stands for the first of the second."""
        run = bisect_right(self._file_lines, line)
        own = self._own_lines[run - 1] + line - self._file_lines[run - 1] if run else line
        return min([own, *self._own_lines[run : run + 1]])

    def line_span(self, op: Op) -> tuple[int, int]:
        """The first and last line of an op's whole text."""
        start, end = self.extent(op)
        return self.position(start)[0], self.position(end)[0]

    @property
    def longest_function(self) -> int:
        """In characters, with what follows it up to the next."""
        cuts = zip(self._starts, self._cuts, strict=True)
        starts = [start for start, cut in cuts if cut is not _Cut.MILESTONE]
        return max(end - start for start, end in pairwise([*starts, len(self.text)]))

    @property
    def line_count(self) -> int:
        return self._in_file(self._first_lines[-1])

    def line_start(self, line: int) -> int:
        """The offset of a line; the text's length for a line past the end."""
        if line > self.line_count:
            return len(self.text)
        line = self._in_text(line)
        index = min(bisect_right(self._first_lines, max(line, 1)), len(self._readings)) - 1
        row = max(line, 1) - self._first_lines[index]
        return self._starts[index] + self._readings[index].line_starts[row]

    def line_text(self, line: int) -> str:
        return self.text[self.line_start(line) : self.line_start(line + 1)].rstrip("\r\n")

    @property
    def has_ops(self) -> bool:
        return any(chunk.ops for chunk in self.chunks)

    def chunk_at(self, offset: int) -> Chunk:
        return self.chunks[bisect_right(self.chunks, offset, key=lambda chunk: chunk.start) - 1]

    def ops_at(self, offset: int) -> list[Op]:
        """The ops whose text holds an offset, outermost first."""
        path: list[Op] = []
        candidates = [self.chunk_at(offset).ops]
        while True:
            before = (ops[: bisect_right(ops, offset, key=self.offset)][-1:] for ops in candidates)
            inside = [op for last in before for op in last if offset <= self.extent(op)[1]]
            if not inside:
                return path
            path.append(inside[-1])
            candidates = [block.ops for region in inside[-1].regions for block in region]

    def walk(self) -> Iterator[Op]:
        for chunk in self.chunks:
            for op in chunk.ops:
                yield op
                yield from op.walk()


def _read_prose(piece: Piece) -> Statements:
    return Statements([[Op(PROSE, (), piece.text, 1, piece, 0, len(piece.text))]], [], [])


def _link(pieces: list[Folded], by_indent: bool) -> Folded:
    events = [event for piece in pieces for event in piece.events]
    linked = fold(events, by_indent, final=True)
    linked.flaws += [flaw for piece in pieces for flaw in piece.flaws]
    return linked


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes no garbage, yet the cycle collector would take a third of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
