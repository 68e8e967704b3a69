"""The passes over the intermediate form. `kernel.build` and the code generators run them."""
