"""Every action, in one table, from which the keys, the help and the command palette all come."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

from ldsx.base.settings import Setting
from ldsx.draw.picture import Row, Run, gap, words, wrapped
from ldsx_tui.desk import Desk
from ldsx_tui.dialogs.picker import Choice, Picker
from ldsx_tui.dialogs.reader import Reader


@dataclass(frozen=True, slots=True)
class Action:
    keys: str
    """Parted by spaces. The first is the one that is shown."""
    title: str
    run: Callable[[Desk], object]

    @property
    def key(self) -> str:
        return self.keys.partition(" ")[0]


GROUPS: dict[str, tuple[Action, ...]] = {
    "Step": (
        Action("n", "Next step", lambda w: w.navigator.step(1)),
        Action("p", "Previous step", lambda w: w.navigator.step(-1)),
        Action("N", "Last step: the ISA", lambda w: w.navigator.to_end()),
        Action("P", "First step: the source", lambda w: w.navigator.go(0)),
        Action("d", "Show the diff", lambda w: w.navigator.toggle("diff")),
        Action("s", "Show two steps side by side", lambda w: w.navigator.toggle("beside")),
        Action("a", "Compare others with this step", lambda w: w.navigator.pin()),
        Action("u", "Fold or show unchanged passes", lambda w: w.navigator.fold()),
        Action("U", "Unfold or fold LLVM's passes", lambda w: w.navigator.unfold()),
        Action("F", "Only passes that touch LDS", lambda w: w.navigator.filter()),
        Action("B", "Blame this line's buffer", lambda w: w.experiments.blame()),
        Action("c", "Run until a breakpoint", lambda w: w.experiments.run_until()),
        Action("x", "Add, remove or reorder passes", lambda w: w.experiments.edit_passes()),
    ),
    "Look": (
        Action("m", "Map of the LDS", lambda w: w.dock.show("map")),
        Action("b", "Banks of this access", lambda w: w.dock.show_banks()),
        Action("t", "Timeline between barriers", lambda w: w.dock.show("timeline")),
        Action("!", "List the findings", lambda w: w.dock.show("findings")),
        Action("i", "Details of this step", lambda w: w.dock.show("step")),
        Action("M", "Compare kernels and configs", lambda w: w.dock.show("compare")),
        Action("O", "Compare with another file", lambda w: w.browser.pick_file(w.comparer.add)),
        Action("v", "Next buffer, or wave", lambda w: w.dock.cycle(1)),
        Action("V", "Previous buffer, or wave", lambda w: w.dock.cycle(-1)),
        Action("+ =", "Zoom in", lambda w: w.dock.zoom(1 / 4)),
        Action("-", "Zoom out", lambda w: w.dock.zoom(4)),
        Action("0", "Zoom all the way out", lambda w: w.dock.zoom(1 << 32)),
        Action(">", "Later bytes or iteration", lambda w: w.dock.shift(1)),
        Action("<", "Earlier bytes or iteration", lambda w: w.dock.shift(-1)),
        Action("z", "Grow or shrink the lower pane", lambda w: w.toggle_class("enlarged")),
    ),
    "Browse": (
        Action("@", "Pick a kernel", lambda w: w.browser.pick_kernel()),
        Action("o", "Open a file of this folder", lambda w: w.browser.pick_file()),
        Action("/", "Search", lambda w: w.browser.ask_search()),
        Action(". f3", "Next match", lambda w: w.browser.next_match(1)),
        Action(",", "Previous match", lambda w: w.browser.next_match(-1)),
        Action(":", "Go to a line", lambda w: w.browser.ask_line()),
        Action("enter f12", "Go to the definition", lambda w: w.enter()),
        Action("backspace ctrl+o", "Go back", lambda w: w.jumps.back()),
        Action("]", "Next LDS access, or change", lambda w: w.browser.next_stop(1)),
        Action("[", "Previous access, or change", lambda w: w.browser.next_stop(-1)),
        Action("S", "Show or hide your source", lambda w: w.origins.toggle()),
        Action("J", "Next line of your source", lambda w: w.origins.move(1)),
        Action("K", "Previous line of your source", lambda w: w.origins.move(-1)),
        Action("}", "Next finding", lambda w: w.checker.next(1)),
        Action("{", "Previous finding", lambda w: w.checker.next(-1)),
    ),
    "Act": (
        Action("w", "What if: chip, block, sizes", lambda w: w.experiments.what_if()),
        Action("r", "Run and time the kernel", lambda w: w.runner.ask()),
        Action("R", "Show the runs so far", lambda w: w.dock.show("run")),
        Action("f", "Preview and apply a fix", lambda w: w.fixer.fix()),
        Action("e", "Open $EDITOR at the source", lambda w: w.editor.edit()),
        Action("ctrl+e", "Open $EDITOR at this file", lambda w: w.editor.edit(source=False)),
        Action("y", "Copy this step's ldsx command", lambda w: w.exporter.copy_command()),
        Action("Y", "Copy the compiler's command", lambda w: w.exporter.copy_own_command()),
        Action("C", "Copy this step's text", lambda w: w.exporter.copy_text()),
        Action("E", "Export the picture as SVG", lambda w: w.exporter.export()),
    ),
    "App": (
        Action("tab shift+tab", "Arrows go to the other pane", lambda w: w.swap_panes()),
        Action("L", "Show or hide the side lists", lambda w: w.toggle_sidebar()),
        Action("T", "Light or dark theme", lambda w: w.toggle_theme()),
        Action("ctrl+p", "Command palette", lambda w: _show_commands(w)),
        Action("escape", "Stop, close or deselect", lambda w: w.escape()),
        Action("? f1", "Help", lambda w: w.ask(Reader("Keys", [help_rows]))),
        Action("q ctrl+c", "Quit", lambda w: w.app.exit()),
    ),
}
ACTIONS = [action for group in GROUPS.values() for action in group]
_BY_KEY = {key: action for action in ACTIONS for key in action.keys.split()}

FOOTER = (
    ("n/p", "step"),
    ("d", "diff"),
    ("]", "access"),
    ("f", "fix"),
    ("w", "what if"),
    ("/", "search"),
    ("z", "grow"),
    ("@", "kernel"),
    ("s", "side by side"),
    ("c", "until"),
    ("x", "passes"),
    ("e", "edit"),
    ("o", "open"),
    ("^p", "commands"),
    ("?", "help"),
    ("q", "quit"),
)
"""The most useful first, since a narrow terminal shows only those; then the two always shown."""

_MOVING = (
    "Arrows or h j k l move; left and right go from name to name, and with Shift slide the text. "
    "Page Up, Page Down, g and G go further. Click a pass, a tab, a buffer or a line; "
    "double-click a name to go to its definition."
)
_MARKS = (
    "✖ error   ▲ warning   • note   ┃ uses the selected buffer, or came from the cursor's op   "
    "◆ a pass that changes LDS   ◇ the step compared with   ? assumed or incomplete   "
    "← reads   → writes   ↓ loads directly"
)
_KEY_WIDTH, _COLUMN = 6, 37
_SETTING_KEYS: dict[Setting, tuple[str, str]] = {
    "target": ("w", "chip"),
    "block": ("w", "block"),
    "grid": ("w", "grid"),
    "dynamic": ("w", "dynamic"),
    "value": ("w", "values"),
    "kernel": ("@", ""),
    "pipeline": ("x", ""),
    "fill": ("r", ""),
    "force": ("r", "force"),
    "via": ("r", "via"),
    "save_step": ("C", ""),
}
"""A key, and the field of its form."""
_ELSEWHERE: dict[Setting, str] = {
    "max_lds": "`ldsx check`",
    "json": "`ldsx map`'s JSON",
    "against_kernel": "`ldsx run`",
    "timeout": "`ldsx run`, which takes a timeout",
    "python": "`ldsx run`, which takes another Python",
}


def action_for(key: str) -> Action | None:
    return _BY_KEY.get(key)


def in_app(setting: Setting, value: str) -> str:
    """The key that leads to a setting, and what to give there."""
    if setting not in _SETTING_KEYS:
        return _ELSEWHERE.get(setting) or f"LDSX_{setting.upper()}" + f"={value}" * bool(value)
    key, field = _SETTING_KEYS[setting]
    given = f"{field} {value}".strip()
    return f"the {key} key" + f" ({given})" * bool(given)


def _show_commands(desk: Desk) -> None:
    choices = [Choice(action.title, action.key) for action in ACTIONS]
    desk.ask(Picker("Commands", choices, lambda position: ACTIONS[position].run(desk)))


def _group_rows(name: str) -> Iterator[Row]:
    yield (words(name.ljust(_COLUMN), bold=True),)
    for action in GROUPS[name]:
        key = {
            "backspace": "⌫",
            "escape": "esc",
        }.get(action.key, action.key.replace("ctrl+", "^"))
        title = action.title.ljust(_COLUMN - _KEY_WIDTH)
        yield Run(key.ljust(_KEY_WIDTH), "blue", bold=True), words(title)
    yield (gap(_COLUMN),)


def help_rows(width: int) -> list[Row]:
    orders = {
        1: [list(GROUPS)],
        2: [["Step", "Look"], ["Browse", "Act", "App"]],
        3: [["Step", "Act"], ["Look", "App"], ["Browse"]],
    }
    columns = [
        [row for name in names for row in _group_rows(name)]
        for names in orders[max(1, min(width // _COLUMN, 3))]
    ]
    rows = [sum(row, ()) for row in zip_longest(*columns, fillvalue=(gap(_COLUMN),))]
    return [*rows, *wrapped(_MOVING, width, "muted"), (), *wrapped(_MARKS, width, "muted")]
