"""Numerical optimisation that knows nothing of skeletons."""
