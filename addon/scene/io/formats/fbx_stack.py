"""An FBX take, which the format calls an animation stack: layers of curves on the properties of nodes."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from ....core import Floats
from .curves import corrected_eulers, euler_matrices, rotations
from .fbx_curve import Curve, Ticks, curve_elements
from .fbx_document import Document, element, name_of

TRANSLATION, ROTATION, SCALING = TRANSFORM = (b"Lcl Translation", b"Lcl Rotation", b"Lcl Scaling")
AXES = (b"d|X", b"d|Y", b"d|Z")
ADDITIVE = 0  # a layer's blend mode; the others override
BY_LAYER = 0  # a layer's way to accumulate rotation or scale; the other is by channel


class Stack:
    """Reads and writes the transform curves of one take.

    A curve node joins a layer to one property of one node, and holds a curve or a constant for each axis.
    """

    def __init__(self, document: Document, number: int) -> None:
        self.document, self.name = document, name_of(document.objects[number])
        layers = document.sources(number, b"AnimationLayer")
        flags = {layer: document.properties(layer) for layer in layers}
        solo = [layer for layer in layers if flags[layer].get(b"Solo", [0])[0]]
        playing = [layer for layer in layers if not solo or layer in (layers[0], *solo)]
        self._layers = [layer for layer in playing if not flags[layer].get(b"Mute", [0])[0]]
        self._read_curve = cache(lambda curve: Curve(document.objects[curve]))

    def curves(self, nodes: Iterable[int]) -> list[Curve]:
        """The curves that move some nodes."""
        holders = (each for node in nodes for name in TRANSFORM for each in self._curve_nodes(node, name).values())
        return [curve for holder in holders for axis in AXES if (curve := self._curve(holder, axis))]

    def values(self, node: int, name: bytes, default: Floats, times: Ticks, order: str) -> Floats:
        """A transform property (T, 3) of a node, blended over the layers. `order` is the node's rotation order."""
        values = np.tile(default, (len(times), 1))
        for layer, holder in self._curve_nodes(node, name).items():
            own = np.column_stack([self._channel(holder, *pair, times) for pair in zip(AXES, default, strict=True)])
            values = own if layer == self._layers[0] else self._blend(layer, name, values, own, times, order)
        return values

    def basic_values(self, node: int, name: bytes, default: Floats, times: Ticks) -> Floats:
        """The same property for a reader that, like Blender's, plays only the base layer and joins keys by lines."""
        holder = self._curve_nodes(node, name).get(self._layers[0])
        values = np.tile(default, (len(times), 1))
        for column, axis in zip(values.T, AXES, strict=True):
            if holder and (curve := self._curve(holder, axis)):
                column[:] = np.interp(times, curve.times, curve.values)
        return values

    def set_values(
        self, node: int, name: bytes, times: Ticks, values: Floats, axes: Iterable[int], stepped: bool
    ) -> None:
        """Keys some axes of a property (T, 3). If several layers moved it, all three go into the base layer alone."""
        document, base = self.document, self._layers[0]
        holders = self._curve_nodes(node, name)
        holder = holders.pop(base, None)
        if holders or holder is None:
            axes = range(3)
        for layer, upper in holders.items():
            document.disconnect(upper, layer)
            document.disconnect(upper, node, name)
        if holder is None:
            pairs = zip(AXES, values[0].tolist(), strict=True)
            constants = [element(b"P", b"SSSSD", [axis, b"Number", b"", b"A", value]) for axis, value in pairs]
            holder = document.add(b"AnimationCurveNode", name[4:5], [element(b"Properties70", children=constants)])
            document.connect(holder, base)
            document.connect(holder, node, name)
        for axis in axes:
            content = curve_elements(times, values[:, axis], stepped)
            old = document.sources(holder, b"AnimationCurve", AXES[axis])
            if old and len(document.destinations(old[0])) == 1:
                document.replace_children(old[0], content)
                continue
            for shared in old:
                document.disconnect(shared, holder, AXES[axis])
            document.connect(document.add(b"AnimationCurve", b"", content), holder, AXES[axis])
        self._read_curve.cache_clear()

    def _curve_nodes(self, node: int, name: bytes) -> dict[int, int]:
        """The curve node of a property in each playing layer that has one, from the base layer up."""
        holders = reversed(self.document.sources(node, b"AnimationCurveNode", name))
        found = {layer: holder for holder in holders for layer in self.document.destinations(holder)}
        return {layer: found[layer] for layer in self._layers if layer in found}

    def _curve(self, holder: int, axis: bytes) -> Curve | None:
        curves = map(self._read_curve, self.document.sources(holder, b"AnimationCurve", axis))
        return next((curve for curve in curves if len(curve.times)), None)

    def _channel(self, holder: int, axis: bytes, default: float, times: Ticks) -> Floats:
        if curve := self._curve(holder, axis):
            return curve.at(times, self.document.ticks)
        return np.full(len(times), self.document.properties(holder).get(axis, [default])[0], float)

    def _blend(self, layer: int, name: bytes, below: Floats, own: Floats, times: Ticks, order: str) -> Floats:
        """A layer's values on top of those of the layers below."""
        settings = {key: values[0] for key, values in self.document.properties(layer).items()}
        percent = np.full(len(times), settings.get(b"Weight", 100.0))
        for holder in self.document.sources(layer, b"AnimationCurveNode", b"Weight"):
            percent = self._channel(holder, b"d|Weight", percent[0], times)
        weight, adds = percent[:, None] / 100, settings.get(b"BlendMode", ADDITIVE) == ADDITIVE
        if name == ROTATION and settings.get(b"RotationAccumulationMode", BY_LAYER) == BY_LAYER:
            start, turn = euler_matrices(below, order), euler_matrices(own, order)
            vector = rotations.matrix_to_vector(turn if adds else start.swapaxes(1, 2) @ turn)
            return corrected_eulers(below, start @ rotations.vector_to_matrix(weight * vector), order)
        if name == SCALING and settings.get(b"ScaleAccumulationMode", BY_LAYER) == BY_LAYER:
            return (below if adds else np.abs(below) ** (1 - weight)) * np.sign(own) * np.abs(own) ** weight
        return below + weight * (own if adds else own - below)
