"""The physics of one tick. Arrays here are `(links, worlds)`, or `(worlds,)` inside a sweep."""
