"""Spacetime optimisation: whole trajectories under the laws of motion."""
