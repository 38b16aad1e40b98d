"""The trained prior: a small network looks at one label at a time, in a box round it.

Arrays here have three spatial axes, (z, y, x). An image of fewer has leading axes of length 1.
"""
