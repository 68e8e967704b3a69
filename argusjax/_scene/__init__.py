"""The scene builder, and its compilation to a model and a state."""
