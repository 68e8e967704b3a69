"""Turning a function of one world into a step for many. Nothing here knows of physics."""
