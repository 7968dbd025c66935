"""Image folders, arrays, tables and LSUN databases as NumPy arrays. Imports no Lightning."""
