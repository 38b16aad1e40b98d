"""Reading and writing image files with their axes and geometry.

Each format is a module with `read`, `write` or both, loaded on first use, so that only its own library is needed.
"""
