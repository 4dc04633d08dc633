"""From what the user has, such as a source file or a cache, to texts that ldsx can analyse."""
