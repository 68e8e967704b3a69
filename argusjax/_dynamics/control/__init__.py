"""Models for control: Jacobians, inverse dynamics and inverse kinematics."""
