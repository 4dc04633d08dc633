"""`ldsx check --fix` and `--diff`, for one file."""

from __future__ import annotations

from dataclasses import dataclass

from ldsx import LdsxError
from ldsx.session import Session

_OUTSIDE = "it is outside this folder, so its patch needs `git apply --unsafe-paths`"


@dataclass(frozen=True, slots=True)
class Fixes:
    """What fixing did, as plain data. Each title and note names its file."""

    titles: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """Fixes that are only described, and what else to know."""
    patch: str = ""


def fix_file(session: Session, path: str, write: bool, diff: bool) -> tuple[Session, Fixes]:
    """Also gives the session of the file as it now stands on disk."""
    from ldsx.fixes.files import log_refusal, patch_for, plan_fixes, save_fixed

    if session.is_log:
        raise LdsxError(log_refusal(session.name, session.input.text))
    if session.production and not session.production.is_own_text:
        return _fix_source(session, path, write, diff)
    document, settings = session.document, session.settings
    plan = plan_fixes(path, document, settings.kernel, settings.max_lds)
    if write and plan.refusal:
        raise LdsxError(f"{path} is left alone: {plan.refusal}")
    patch, notes, result = "", list(plan.notes), session
    if plan.edits:
        session.require_as_valid(plan.fixed)
        if diff:
            patch, is_outside = patch_for(path, document, plan.edits)
            notes += [_OUTSIDE] * (is_outside and not write)
        if write:
            save_fixed(path, document, plan.fixed.text)
            result = session.edited(plan.fixed.text)
    titles, named = (tuple(f"{session.name}: {e}" for e in each) for each in (plan.titles, notes))
    return result, Fixes(titles, named, patch)


def _fix_source(session: Session, path: str, write: bool, diff: bool) -> tuple[Session, Fixes]:
    """For a file that a producer compiles, whose fixes are in its own language."""
    from ldsx.session import SourceFixes

    plan = SourceFixes(session)
    patch, is_outside = plan.patch(path) if diff else ("", False)
    notes = [*plan.notes, *[_OUTSIDE] * (is_outside and not write)]
    result = plan.save() if write else session
    titles, named = (tuple(f"{session.name}: {e}" for e in each) for each in (plan.titles, notes))
    return result, Fixes(titles, named, patch)
