"""Changes between ticks, which take no time: impulses and teleports."""
