"""What a build of a Python file has, whichever compiler made it."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from ldsx.base.options import Options
from ldsx.document import Document
from ldsx.producers.builds import Build, Request, Spot, spot_in
from ldsx.producers.python_comments import PythonComments


class PythonBuild(Build):
    """On the lines of a Python file, and with its `# ldsx:` comments after the end of its text."""

    request: Request
    is_alone = True
    """No kernel of another name was compiled from the file."""

    @cached_property
    def _comments(self) -> PythonComments:
        return PythonComments(self.request.text)

    @cached_property
    def _carried(self) -> dict[int, int]:
        """The file's line for each of the text's that is such a comment."""
        return {}

    @cached_property
    def ignored(self) -> dict[int, set[str]]:
        return self._comments.ignored

    def document(self, options: Options, previous: Document | None = None) -> Document:
        plain = super().document(options, previous)
        if "ldsx:" not in self.request.text or not plain.kernels:
            return plain
        kernel, names = plain.kernels[0], {name: raw for raw, name in self.names.items()}
        place = self.locate(Spot(0, 1, None, kernel.origin_of(kernel.op)))
        comments = self._comments.about(place.line if place else 0, names, self.is_alone)
        mark, text = "//" if plain.tree.language == "mlir" else ";", plain.text.rstrip("\n")
        self._carried |= dict(enumerate((each.line for each in comments), text.count("\n") + 2))
        text = "\n".join([text, *(each.text.replace(";", mark, 1) for each in comments), ""])
        # The producer's sizes are no options of the user's, so comments override them.
        names_of = {each.name: plain.options for each in plain.kernels}
        return Document(text, self.name, self.in_text(options), plain, names_of)

    def locate(self, spot: Spot) -> Spot | None:
        if spot.line in self._carried:
            return spot._replace(line=self._carried[spot.line], origin=None)
        return spot_in(Path(self.request.path or self.request.name), spot)
