"""A body's outer shape: capsules, soles and the face, fitted to its skin or taken from its proportions."""

from .body_surface import BodySurface, Face, Sole
from .fit import fit_surface
from .masses import masses_by_role

__all__ = ["BodySurface", "Face", "Sole", "fit_surface", "masses_by_role"]
