"""A compiler from the jaxpr of one world to one LLVM function, with a world in each lane.

`lower` and `rules/` turn the jaxpr into the scalar program of `ir`, `passes/` improve that
program, and `emit` writes it as LLVM IR. `cpu` and `cuda` wrap the result in a handler for XLA.
"""
