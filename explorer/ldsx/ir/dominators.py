"""Orders and dominators of a graph whose nodes are numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

Edges = Mapping[int, Sequence[int]]


def reverse_postorder(start: int, successors: Edges) -> list[int]:
    finished, seen, stack = [], {start}, [(start, iter(successors[start]))]
    while stack:
        following = next((each for each in stack[-1][1] if each not in seen), None)
        if following is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(successors[following])))
    return finished[::-1]


def immediate_dominators(start: int, successors: Edges, predecessors: Edges) -> dict[int, int]:
    """Of the nodes that `start` reaches, by Cooper, Harvey and Kennedy's iteration.

    With the edges reversed, they are the post-dominators.
    """
    order = reverse_postorder(start, successors)
    position = {node: index for index, node in enumerate(order)}
    dominators, changed = {start: start}, True
    while changed:
        changed = False
        for node in order[1:]:
            first, *others = [each for each in predecessors[node] if each in dominators]
            for other in others:
                while first != other:
                    if position[first] > position[other]:
                        first = dominators[first]
                    else:
                        other = dominators[other]
            changed |= dominators.get(node) != first
            dominators[node] = first
    return dominators
