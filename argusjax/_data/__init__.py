"""What a compiled scene is made of: topology, model and state."""
