"""The `ldsx` command."""
