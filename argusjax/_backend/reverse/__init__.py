"""Reverse mode for the program of one world.

JAX's own has no rule for a `while` loop, goes through every spare row of a list, makes a whole
array of zeros for each row that is read, and takes longer to trace than the result takes to
compile. Here JAX gives only the derivative of each single operation. `flow` lays a program out as
steps, `plan` decides what is stored and what is computed again, and `sweeps` runs them both ways.
"""
