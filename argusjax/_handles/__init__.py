"""Checked, masked reads and writes of the state."""
