"""What is measured after a tick: the reactions of joints, accelerometers, and divergence."""
