"""Blender data to and from `ikcore`. Differences between Blender versions end here."""
