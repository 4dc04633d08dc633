def remedies(build, document, finding):  # type: ignore
    raise NotImplementedError
