"""Removing code that no result depends on, including stores that loop fusion made needless."""

from collections import defaultdict
from typing import Any

from argusjax._backend.native import ir


def remove_dead_code(program: ir.Block) -> None:
    holders: dict[Any, Any] = {}
    writers: dict[ir.Buffer, list[ir.Statement]] = defaultdict(list)
    wanted: list[Any] = []
    for statement in ir.walk(program):
        for block in ir.blocks_of(statement):
            holders.update(dict.fromkeys(block, statement))
        if isinstance(statement, ir.Declare) or ir.written(statement):
            writers[statement.buffer].append(statement)
        elif isinstance(statement, ir.Transfer):
            wanted.append(statement)

    live = {None}
    while wanted:
        if (item := wanted.pop()) in live:
            continue
        live.add(item)
        wanted.append(holders.get(item))
        if isinstance(item, ir.Node):
            wanted += (*item.args, item.buffer)
        elif isinstance(item, ir.Buffer):
            wanted += writers[item]
        elif isinstance(item, ir.While | ir.Branch):
            wanted.append(item.condition)
        elif isinstance(item, ir.Copy):
            wanted.append(item.source)
        elif isinstance(item, ir.Transfer):
            wanted.append(item.buffer)

    def sweep(block: ir.Block) -> None:
        block[:] = [statement for statement in block if statement in live]
        for statement in block:
            for inner in ir.blocks_of(statement):
                sweep(inner)

    sweep(program)
