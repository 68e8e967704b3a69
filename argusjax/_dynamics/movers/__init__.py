"""Body movers: constant forces, and controllers of position, velocity and orientation."""
