"""The core of ldsx."""
