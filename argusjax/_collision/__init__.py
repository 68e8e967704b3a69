"""Collision detection for one world.

`broad_phase` finds the pairs of shapes that are near, `narrow_phase` turns them into contact
points, and `raycast` intersects rays with shapes.
"""
