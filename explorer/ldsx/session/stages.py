"""The stages in which a front end checks kernels, so that the first findings come at once."""

QUICK, THOROUGH, NOTES = STAGES = range(3)
"""One sample; then other values and the proof; then the barriers that a proof does not need."""
