"""What acts along a joint: motors, limits, springs, dampers and friction, and their exact solve."""
