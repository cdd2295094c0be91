"""Rigid-body dynamics of a skeleton, and the constraints that both optimisers share."""
