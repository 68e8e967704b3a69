"""The passes over the intermediate form. `kernel.optimized` runs them in order."""
