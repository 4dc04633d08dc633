"""Prints what the embedded MLIR sees in each text of a JSON list; null for one that it rejects."""

import json
import sys

from flydsl._mlir import ir


def outline(text):
    with ir.Context() as context:
        context.allow_unregistered_dialects = True
        try:
            module = ir.Module.parse(text)
        except ir.MLIRError:
            return None
        ops = []

        def visit(op):
            ops.append([op.name, len(op.results), len(op.operands)])
            return ir.WalkResult.ADVANCE

        module.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
        generic = module.operation.get_asm(print_generic_op_form=True)
        return {"ops": ops, "custom": module.operation.get_asm(), "generic": generic}


if __name__ == "__main__":
    json.dump([outline(text) for text in json.load(sys.stdin)], sys.stdout)
