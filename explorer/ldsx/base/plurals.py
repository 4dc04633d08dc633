"""Counting things in words."""


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Such as `1 kernel` or `1,024 accesses`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
