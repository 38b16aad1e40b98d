"""The public functions for an image in memory, and their options."""
