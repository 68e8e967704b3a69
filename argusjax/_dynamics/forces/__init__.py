"""The forces of model files: tendons, stepped actuators, fluids and gravity compensation."""
