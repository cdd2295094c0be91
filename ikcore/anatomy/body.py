"""Which bones are the pelvis, head, tail and limbs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

ARM, LEG = "ARM", "LEG"
LEFT, RIGHT = "LEFT", "RIGHT"


@dataclass(frozen=True)
class Limb:
    """An arm or a leg, by the names of its bones. A bone that it lacks has an empty name.

    Attributes:
        kind: "LEG" if the creature stands on it, else "ARM".
        side: "LEFT" or "RIGHT"; empty for a limb with no body.
        upper: The bone that starts at the hip or shoulder.
        lower: The bone that starts at the knee or elbow.
        end: The foot or hand. It, or the toe, may hang from a root instead, as in some exported game rigs.
        toe: The bone that starts at the ball of the foot, or the paw.
        front: Whether the limb hangs from the chest.
        on_toes: Whether the heel is carried off the ground, as a dog's is.
        flipped: Whether the knee or elbow bends against the direction that the rig suggests.
    """

    kind: str
    side: str
    upper: str
    lower: str
    end: str = ""
    toe: str = ""
    front: bool = False
    on_toes: bool = False
    flipped: bool = False

    @property
    def links(self) -> list[tuple[str, str]]:
        """The end and the toe, each with the bone that it should follow, as far as the limb has them."""
        return [(bone, above) for bone, above in ((self.end, self.lower), (self.toe, self.end)) if bone and above]

    @property
    def sole(self) -> str:
        """The bone on which a leg stands. If the leg has no foot, that is the lower bone, by its tail."""
        return self.toe if self.on_toes and self.toe else self.end or self.lower


@dataclass(frozen=True)
class Body:
    """The main bones of a creature. `map_bones` derives all the others from them. `Body()` is no creature.

    Attributes:
        pelvis: The bone that carries both the legs and the trunk.
        head: The bone that starts at the top of the neck.
        tail: The first bone of the tail.
        limbs: Hind limbs first, and left before right.
        warnings: What `find_body` is unsure of, as sentences for the user.
    """

    pelvis: str = ""
    head: str = ""
    tail: str = ""
    limbs: tuple[Limb, ...] = ()
    warnings: tuple[str, ...] = field(default=(), compare=False)

    @property
    def legs(self) -> list[Limb]:
        """The limbs that it stands on."""
        return [limb for limb in self.limbs if limb.kind == LEG]

    @property
    def kind(self) -> str:
        """One of "BIPED", "QUADRUPED" (four legs or more) and "OTHER"."""
        return "QUADRUPED" if len(self.legs) >= 4 else "BIPED" if len(self.limbs) >= 2 else "OTHER"


def loose_links(parents: Mapping[str, str | None], limbs: Sequence[Limb]) -> dict[str, str]:
    """Maps each foot, paw or hand that hangs from no limb to the bone that it should follow.

    Args:
        parents: Each bone's parent, by name. Limbs with bones that are not in it are passed over.
        limbs: The limbs of one body.
    """

    def lineage(bone: str | None) -> Iterator[str]:
        while bone:
            yield bone
            bone = parents.get(bone)

    links = [link for limb in limbs for link in limb.links if parents.keys() >= set(link)]
    uppers, trunk = {limb.upper for limb in limbs}, {bone for limb in limbs for bone in lineage(limb.lower)}
    counts = Counter(bone for bone, _ in links)
    free = [(bone, above) for bone, above in links if bone not in trunk and counts[bone] == 1]
    return {
        bone: above for bone, above in free if {above, *uppers}.isdisjoint(lineage(bone)) and bone not in lineage(above)
    }
