"""Constraints that are solved by iteration. Each kind is one file, with the stages of `base`."""
