"""The Tether tab of the 3D view's sidebar, one panel a file."""
