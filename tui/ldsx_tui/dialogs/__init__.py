"""Pickers and forms. They share one overlay, as a Textual screen takes too long to push."""
