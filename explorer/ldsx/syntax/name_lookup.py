"""The names of a tree, whatever its language."""

from __future__ import annotations

from ldsx.syntax.llvm.names import LlvmNames
from ldsx.syntax.names import Names
from ldsx.syntax.tree import Tree


def names_of(tree: Tree) -> Names:
    """Keep it while the tree lives: it caches."""
    if tree.language == "amdgcn":
        from ldsx.syntax.amdgcn.names import AssemblyNames

        return AssemblyNames(tree)
    return LlvmNames(tree) if tree.language == "llvm" else Names(tree)
