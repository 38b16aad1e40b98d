"""Priors learnt from examples: a filter bank, a classifier of its responses, and networks that refine its log-odds."""
