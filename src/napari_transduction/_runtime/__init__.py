"""Array types, errors, numba compilation, threads, cancelling and memory checks. Nothing here knows images."""
