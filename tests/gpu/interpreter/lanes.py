"""`v_*` instructions that move data between lanes."""

import numpy as np

from .arithmetic import VECTOR, look_up
from .wave import Unsupported, bits_of

LANE = np.arange(64)
ROW, COLUMN = LANE // 16, LANE % 16


def within_row(column):
    return np.where((column >= 0) & (column < 16), 16 * ROW + column, -1)


# For each DPP control, the lane that each lane reads; -1 for none.
SOURCES = {
    "quad_perm": lambda text: LANE & ~3 | np.array([int(k) for k in text[1::2]])[LANE & 3],
    "row_shl": lambda text: within_row(COLUMN + int(text)),
    "row_shr": lambda text: within_row(COLUMN - int(text)),
    "row_ror": lambda text: within_row((COLUMN - int(text)) % 16),
    "row_mirror": lambda _: LANE ^ 15,
    "row_half_mirror": lambda _: LANE ^ 7,
    "row_bcast": lambda text: 16 * ROW - 1 if text == "15" else np.where(ROW >= 2, 31, -1),
    "row_newbcast": lambda text: 16 * ROW + int(text),
}
MODIFIERS = (*SOURCES, "row_mask", "bank_mask", "bound_ctrl")


def compute_across_rows(wave, name, operands, modifiers):
    (result_kind, *kinds), function = look_up(VECTOR, name)
    controls = modifiers.keys() & SOURCES
    if len(controls) != 1 or len(kinds) != len(operands) - 1:
        raise Unsupported
    [control] = controls
    source = SOURCES[control](modifiers[control])
    valid = (source >= 0) & wave.mask("exec")[source]
    first, *others = (wave.get(text, kind) for text, kind in zip(operands[1:], kinds, strict=True))
    value = function(np.where(valid, first[source], first.dtype.type(0)), *others)
    rows, banks = (int(modifiers[mask], 0) for mask in ("row_mask", "bank_mask"))
    enabled = (rows >> ROW & banks >> COLUMN // 4 & 1).astype(bool)
    written = enabled & (valid | ("bound_ctrl" in modifiers))
    wave.put(
        operands[0], np.where(written, bits_of(value, result_kind), wave.get(operands[0], "u"))
    )


def swapper(width):
    """Each odd group of `width` lanes of one register changes places with the even one before it
    in the other."""

    def swap(wave, first, second):
        a, b = (wave.rows(text).reshape(-1, 2, width) for text in (first, second))
        a[:, 1], b[:, 0] = b[:, 0].copy(), a[:, 1].copy()

    return swap


def read_lane(wave, result, source, lane):
    wave.put(result, wave.get(source, "u")[[wave.scalar(lane) % 64]])


def write_lane(wave, result, source, lane):
    wave.rows(result)[0, wave.scalar(lane) % 64] = wave.scalar(source)


EXCHANGES = {
    "permlane16_swap_b32": swapper(16),
    "permlane32_swap_b32": swapper(32),
    "readlane_b32": read_lane,
    "writelane_b32": write_lane,
}
