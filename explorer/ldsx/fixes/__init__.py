"""Edits that remove findings. None is offered until the edited text has been checked again."""
