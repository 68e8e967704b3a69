"""Vectors, quaternions, spatial algebra and small solves, one array per component."""
