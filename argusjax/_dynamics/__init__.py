"""The physics of one world. `step` names its stages in order."""
