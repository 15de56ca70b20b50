"""E-graphs outside egglog: to extract from, to draw and to exchange."""
