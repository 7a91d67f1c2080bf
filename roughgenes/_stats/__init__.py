"""Statistics. Arrays in, arrays out; classes are the codes 0, 1, ..."""
