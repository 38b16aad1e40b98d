"""Seeded segmentation by transduction (Duchenne et al., 2008)."""
