"""The tree of links: its kinematics, its inertia, its Jacobians, and the loops that close on it."""
