"""One opened input with its settings: the door through which front ends ask."""
