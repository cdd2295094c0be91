"""The geometry behind the 3D view's tools and overlays."""
