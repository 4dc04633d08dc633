"""One module for each rule. The machinery that rules share is in the folder above."""
