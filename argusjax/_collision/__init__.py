"""Finding where shapes touch."""
