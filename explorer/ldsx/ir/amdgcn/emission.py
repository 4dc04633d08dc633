"""From a lifter's graph to `Instr`s: only what effects depend on, and the branches around that."""

from __future__ import annotations

from collections import defaultdict
from itertools import count

from ldsx.base.cancel import token_in_force
from ldsx.ir.amdgcn.blocks import EXIT, Block, Blocks
from ldsx.ir.amdgcn.graph import PHI, Node
from ldsx.ir.amdgcn.launch import generation_of
from ldsx.ir.amdgcn.lifting import Lifter
from ldsx.ir.amdgcn.masks import ALL, NONE, Mask
from ldsx.ir.amdgcn.own_ways.skips import own_conditions
from ldsx.ir.amdgcn.own_ways.votes import simpler_nodes
from ldsx.ir.amdgcn.rows import ROWS
from ldsx.ir.dialects import row_of_op
from ldsx.ir.instr import BasicBlock, Decoded, Decoder, Instr, Variable
from ldsx.ir.payloads import Branch, Edge, Formulas, OperandAt
from ldsx.syntax.amdgcn.operands import Operand
from ldsx.syntax.amdgcn.ops import FunctionOp, InstructionOp
from ldsx.syntax.ops import Op

_OWN_ROWS = {row.names: row for row in ROWS}
_CONDITION = Decoded(Formulas((OperandAt(0),)))
_NOTHING = Decoded(None)
_MOST_NESTED, _MOST_GUESSES = 4, 8


def lift(function: FunctionOp, chip: str, wave: int, with_data: bool, decoder: Decoder) -> Instr:
    blocks = Blocks(function, wave, generation_of(chip))
    unsteady, uncorrected = set[Block](), set[Op]()
    for guesses in count():
        needs = _Needs(Lifter(function, blocks, chip, wave, with_data, unsteady, uncorrected))
        if wrong := needs.lifter.registers.wrong_guesses():
            unsteady |= wrong if guesses < _MOST_GUESSES else set(blocks.order)
        elif estimates := needs.lifter.graph.wrong_estimates():
            uncorrected |= estimates
        else:
            break
    return _Emitter(function, needs, decoder).root


class _Needs:
    """Aggressive dead code elimination: a branch stays only if something that stays is under it."""

    def __init__(self, lifter: Lifter) -> None:
        self.lifter, blocks = lifter, lifter.blocks
        self.nodes: dict[Block, list[Node]] = defaultdict(list)
        """By block. Each comes after its operands, phis aside."""
        self.guards: dict[Node, list[Node]] = {}
        """The conditions on the lanes of an effect."""
        self.conditions: dict[Block, Mask] = {}
        self.lanes: dict[Node, Mask] = {}
        """Those that take part in each effect."""
        self._seen: set[Node] = set()
        self._live: set[Block] = set()
        self._deciders = _control_dependences(blocks)
        self._phis: list[Node] = []
        self._branches: list[Block] = []
        effects = [each for block in blocks.order for each in lifter.effects_in(block)]
        for node, lanes in effects:
            self.lanes[node] = lanes
            self.guards[node] = self._conjuncts(lanes)
        for node, _ in effects:
            self._keep(node)
        self._keep_all()
        for branch, taken in list(own_conditions(self)):
            self.conditions[branch] = taken
            self._keep(lifter.masks.node(taken))
        self._keep_all()

    def _keep_all(self) -> None:
        lifter = self.lifter
        while self._phis or self._branches:
            lifter.registers.close_loops()
            if self._phis:
                self._keep_incoming(self._phis.pop())
            elif (block := self._branches.pop()) not in self.conditions:
                self.conditions[block] = lifter.taken(block)
                self._keep(lifter.masks.node(self.conditions[block]))
                self._enliven(block)

    def _conjuncts(self, lanes: Mask) -> list[Node]:
        """Apart, so that one which is unknown does not hide those that are known."""
        masks = self.lifter.masks
        factors = masks.factors(lanes)
        while len(factors) > _MOST_NESTED:
            factors.append(masks.both(factors.pop(), factors.pop()))
        return list(map(masks.node, factors))

    def _keep(self, wanted: Node) -> None:
        token_in_force().check()
        seen, todo = self._seen, [(wanted, False)]
        while todo:
            node, is_ready = todo.pop()
            if is_ready:
                self.nodes[block := self.lifter.blocks.at(node.position)].append(node)
                if block not in self._live:
                    self._enliven(block)
            elif node not in seen:
                seen.add(node)
                todo.append((node, True))
                if node.row == PHI:
                    self._phis.append(node)
                else:
                    inputs = (*node.operands, *self.guards.get(node, ()))
                    todo += [(each, False) for each in inputs if each not in seen]

    def _keep_incoming(self, phi: Node) -> None:
        for each in phi.operands:
            self._keep(each)
        for before in self.lifter.blocks.at(phi.position).predecessors:
            self._enliven(before)
            self._branches += [before] if len(before.successors) > 1 else []

    def _enliven(self, block: Block) -> None:
        if block not in self._live:
            self._live.add(block)
            self._branches += self._deciders[block]


def _control_dependences(blocks: Blocks) -> dict[Block, list[Block]]:
    """For each block, the branches that decide whether it runs."""
    found: dict[Block, list[Block]] = defaultdict(list)
    after, order = blocks.post_dominators, blocks.order
    branches = [block for block in order if len(block.successors) > 1]
    for branch in branches:
        for successor in branch.successors:
            rank = successor.rank
            while rank not in (after.get(branch.rank), EXIT):
                found[order[rank]].append(branch)
                rank = after.get(rank, EXIT)
    # No path ends from an endless loop, so nothing says which branches lead to it.
    endless = [block for block in order if block.rank not in after]
    found[order[0]] += branches if endless else []
    return found


class _Emitter:
    def __init__(self, function: FunctionOp, needs: _Needs, decoder: Decoder) -> None:
        self._needs, self._decoder, self._blocks = needs, decoder, needs.lifter.blocks
        self.root = Instr(function, function.name, row_of_op("llvm.func"), decoder, _NOTHING)
        self._variables: dict[Node, Variable] = {}
        self._simpler = simpler = simpler_nodes(needs)
        self._phis = {
            block: [each for each in nodes if each.row == PHI and each not in simpler]
            for block, nodes in needs.nodes.items()
        }
        self._targets: dict[Block, list[tuple[Block, Block | None]]] = {}
        todo = [self._blocks.order[0]]
        while todo:
            if (block := todo.pop()) not in self._targets:
                self._targets[block] = [self._onward(block, each) for each in self._ways(block)]
                todo += (target for _, target in self._targets[block] if target)
        kept = sorted(self._targets, key=lambda block: block.rank)
        self._numbers: dict[Block | None, int] = {b: n for n, b in enumerate([*kept, None])}
        leave = BasicBlock((), [self._instr(function, "llvm.return", _NOTHING, (), self.root)])
        self.root.regions = ((*map(self._block, kept), leave),)

    def _ways(self, block: Block) -> list[Block | None]:
        """None ends the wave."""
        taken = self._needs.conditions.get(block)
        if len(block.successors) < 2:
            return [*block.successors] or [None]
        if taken is None:
            rank = self._blocks.post_dominators.get(block.rank, EXIT)
            return [None if rank == EXIT else self._blocks.order[rank]]
        return [*block.successors] if taken > ALL else [block.successors[taken == NONE]]

    def _onward(self, before: Block, target: Block | None) -> tuple[Block, Block | None]:
        """The first block from a target on that has work to do, and the block before that."""
        passed = set()
        while target and not self._needs.nodes.get(target) and target not in passed:
            ways = self._ways(target)
            joins_before_loop = len(target.predecessors) > 1 and ways[0] and ways[0].is_header
            if len(ways) > 1 or joins_before_loop:
                break
            passed.add(target)
            before, target = target, ways[0]
        return before, target

    def _variable(self, node: Node) -> Variable:
        while node in self._simpler:
            node = self._simpler[node]
        if (variable := self._variables.get(node)) is None:
            variable = self._variables[node] = Variable(node.name or _register_of(node))
        return variable

    def _instr(
        self, op: Op, row: str, decoded: Decoded, operands: tuple[Variable, ...], parent: Instr
    ) -> Instr:
        instr = Instr(op, op.name, _OWN_ROWS.get(row) or row_of_op(row), self._decoder, decoded)
        instr.operands, instr.parent = operands, parent
        for variable in operands:
            variable.users.append(instr)
        return instr

    def _block(self, block: Block) -> BasicBlock:
        needs, instrs, token = self._needs, [], token_in_force()
        for node in sorted(needs.nodes.get(block, ()), key=lambda each: each.position):
            if node.row != PHI and node not in self._simpler:
                token.check()
                guards = needs.guards.get(node, ())
                instrs.append(self._guarded(node, [*guards], self._variable(node), self.root))
        arguments = tuple(map(self._variable, self._phis.get(block, ())))
        return BasicBlock(arguments, [*instrs, self._terminator(block)])

    def _guarded(self, node: Node, guards: list[Node], result: Variable, parent: Instr) -> Instr:
        has_result = node not in self._needs.lanes or _gives_value(node)
        if not guards:
            operands = tuple(map(self._variable, node.operands))
            instr = self._instr(node.op, node.row, Decoded(node.payload), operands, parent)
        else:
            instr = self._instr(node.op, "scf.if", _CONDITION, (self._variable(guards[0]),), parent)
            inner, idle = Variable(result.name), Variable(result.name)
            then = [self._guarded(node, guards[1:], inner, instr)]
            instr.regions = ((BasicBlock((), then),),)
            if has_result:
                otherwise = [self._instr(node.op, "llvm.mlir.undef", _NOTHING, (), instr)]
                otherwise[0].results, idle.definer = (idle,), otherwise[0]
                for side, value in ((then, inner), (otherwise, idle)):
                    side.append(self._instr(node.op, "scf.yield", _NOTHING, (value,), instr))
                instr.regions += ((BasicBlock((), otherwise),),)
        if has_result:
            instr.results, result.definer = (result,), instr
        return instr

    def _terminator(self, block: Block) -> Instr:
        targets, needs = self._targets[block], self._needs
        nodes = [needs.lifter.masks.node(needs.conditions[block])] if targets[1:] else []
        edges = []
        for before, target in targets:
            first = len(nodes)
            if target and (phis := self._phis.get(target)):
                nodes += (phi.operands[target.predecessors.index(before)] for phi in phis)
            edges.append(Edge(tuple(range(first, len(nodes)))))
        op = block.ops[-1] if block.ops else self.root.op
        decoded, operands = Decoded(Branch(tuple(edges))), tuple(map(self._variable, nodes))
        instr = self._instr(op, "llvm.br", decoded, operands, self.root)
        instr.successors = tuple(self._numbers[target] for _, target in targets)
        return instr


def _destination_of(node: Node) -> Operand | None:
    if isinstance(node.op, InstructionOp) and node.op.instruction.destinations:
        return next(iter(node.op.instruction.operands), None)
    return None


def _register_of(node: Node) -> str:
    """A name for the user: the register that it was first computed for."""
    return str(_destination_of(node) or "the address")


def _gives_value(effect: Node) -> bool:
    is_access = effect.row in ("llvm.load", "llvm.atomicrmw", "amdgcn.engine")
    return is_access and _destination_of(effect) is not None
