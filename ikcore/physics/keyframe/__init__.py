"""Keyframe optimisation: the slopes and times of least effort between fixed key poses."""
