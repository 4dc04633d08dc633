"""What each op means, decoded once. No layer above this one reads an op's text."""
