"""A seeded generator of skeletons whose roles are known. Use it as `import random_bodies`.

`python random_bodies.py FIRST LAST` checks the body of each seed in that range, and prints the misreadings.
"""

import sys
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from creatures import both_sides, line, split

from ikcore import Bone, Pose, Skeleton, anatomy
from ikcore.arrays import affine, norm, unit
from ikcore.figure import analytic, rotations

FINGERS = ("thumb", "index", "middle", "ring", "little")
PARTS = [
    "hips",
    "spine",
    "neck",
    "head",
    "collar",
    "upper_arm",
    "forearm",
    "hand",
    "thigh",
    "shin",
    "foot",
    "toe",
    "eye",
    "finger",
    "twist",
]
# The names of `PARTS`. {S} is Left or Right, {s} L or R, {l} l or r, {n} a number, {F} a finger and {f} its number.
SCHEMES = {
    "Mixamo": "mixamorig:|Hips,Spine{n},Neck{n},Head,{S}Shoulder,{S}Arm,{S}ForeArm,{S}Hand,{S}UpLeg,{S}Leg,{S}Foot,"
    "{S}ToeBase,{S}Eye,{S}Hand{F}{n},{0}Roll",
    "Unreal": "|pelvis,spine_0{n},neck_0{n},head,clavicle_{l},upperarm_{l},lowerarm_{l},hand_{l},thigh_{l},calf_{l},"
    "foot_{l},ball_{l},eye_{l},{F}_0{n}_{l},{0}_twist_01",
    "Character Creator": "CC_Base_|Hip,Spine0{n},NeckTwist0{n},Head,{s}_Clavicle,{s}_Upperarm,{s}_Forearm,{s}_Hand,"
    "{s}_Thigh,{s}_Calf,{s}_Foot,{s}_ToeBase,{s}_Eye,{s}_{F}{n},{0}Twist01",
    "Biped": "Bip01 |Pelvis,Spine{n},Neck{n},Head,{s} Clavicle,{s} UpperArm,{s} Forearm,{s} Hand,{s} Thigh,{s} Calf,"
    "{s} Foot,{s} Toe0,{s}Eye,{s} Finger{f}{n},{0}Twist",
    "VRM": "J_Bip_|C_Hips,C_Spine{n},C_Neck{n},C_Head,{s}_Shoulder,{s}_UpperArm,{s}_LowerArm,{s}_Hand,{s}_UpperLeg,"
    "{s}_LowerLeg,{s}_Foot,{s}_ToeBase,{s}_FaceEye,{s}_{F}{n},{0}_Roll",
    "SMPL": "m_avg_|Pelvis,Spine{n},Neck{n},Head,{s}_Collar,{s}_Shoulder,{s}_Elbow,{s}_Wrist,{s}_Hip,{s}_Knee,"
    "{s}_Ankle,{s}_Foot,{s}_eye_smplhf,{s}_{F}{n},{0}_twist",
    "Daz": "|hip,abdomen{n},neck{n},head,{l}Collar,{l}ShldrBend,{l}ForearmBend,{l}Hand,{l}ThighBend,{l}Shin,{l}Foot,"
    "{l}Toe,{l}Eye,{l}{F}{n},{0}Twist",
    "Rigify": "DEF-|spine,spine.00{n},spine.01{n},spine.020,shoulder.{s},upper_arm.{s},forearm.{s},hand.{s},thigh.{s},"
    "shin.{s},foot.{s},toe.{s},eye.{s},f_{F}.0{n}.{s},{0}.001",
}


@dataclass
class Sample:
    """A skeleton and its clip. `names` maps plain names to its own, and `turn` (3, 3) plain directions to its own."""

    traits: dict
    skeleton: Skeleton
    clip: Pose
    names: dict
    turn: np.ndarray

    def stance(self):
        shape = anatomy.Shape(self.skeleton, self.clip)
        return anatomy.Stance(shape, anatomy.find_body(shape))


def sample(seed, **chosen):
    """A person, a quadruped or a many-legged creature. `chosen` overrides the traits that the seed draws."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    traits = {
        "kind": pick(*["person"] * 6, "quadruped", "many legs"),
        "scheme": pick(*SCHEMES, *[None] * 8),
        "rest": pick("standing", "standing", "standing", "folded", "no offsets"),
        "root": pick(False, True),
        "spine": pick(1, 2, 3, 4, 5),
        "neck": pick(1, 2),
        "collar": pick(True, True, False),
        "legs from": pick("hips", "hips", "hip bones", "second pelvis", "spine"),
        "twists": pick(None, None, "chain", "beside"),
        "helpers": pick(False, False, True),
        "fingers": pick(0, 2, 4, 5, 5),
        "metacarpals": pick(False, False, True),
        "end markers": pick(False, False, True),
        "eyes": pick(False, True),
        "tail": pick(0, 0, 0, 4),
        "feet": pick("attached", "attached", "attached", "with targets", "loose"),
        "pairs": pick(3, 4, 5),
        "claws": pick(False, True),
    } | chosen
    if traits["kind"] != "person":
        traits |= {"scheme": None, "rest": "standing", "feet": "attached"}
    if traits["feet"] != "attached":  # such rigs were modelled, not captured
        traits |= {"root": True, "rest": "standing"}
    rows = {"person": _person, "quadruped": _quadruped, "many legs": _many_legs}[traits["kind"]](rng, traits)
    return _built(rng, traits, rows)


def _person(rng, traits):
    uniform = rng.uniform
    ankle, shin, width, torso = uniform(0.05, 0.15), uniform(0.25, 0.5), uniform(0.07, 0.14), uniform(0.4, 0.6)
    hip = ankle + shin * uniform(1.9, 2.25)
    top, count, chest = hip + torso, traits["spine"], f"spine{traits['spine']}"
    rows = line(None, *[("root", (0, 0, 0))] * traits["root"], ("hips", (0, 0, hip + uniform(0, 0.06))))
    heights = hip + torso * np.linspace(0.2, 0.7, count)
    rows += line("hips", *((f"spine{n + 1}", (0, uniform(-0.02, 0.02), z)) for n, z in enumerate(heights)))
    neck = [(f"neck{n + 1}", (0, 0, top + 0.04 + 0.05 * n)) for n in range(traits["neck"])]
    rows += line(chest, *neck, ("head", (0, -0.01, top + 0.15)))
    rows += line("hips", *((f"tail{n}", (0, 0.1 + 0.13 * n, hip - 0.06 * n)) for n in range(traits["tail"])))
    rows += line("hips", ("pelvis2", (0, 0, hip + 0.01))) * (traits["legs from"] == "second pelvis")

    droop, upper = np.radians(uniform(0, 75)), uniform(0.2, 0.34)
    out, shoulder = np.array([np.cos(droop), 0, -np.sin(droop)]), np.array([uniform(0.14, 0.24), 0, top])
    elbow = shoulder + upper * out + (0, uniform(0, 0.03), 0)
    wrist = shoulder + upper * uniform(1.8, 2.05) * out
    collar = [("collar", (uniform(0.01, 0.04), -0.02, top - 0.02))] * traits["collar"]
    limbs = line(chest, *collar, ("upper_arm", shoulder), ("forearm", elbow), ("hand", wrist))
    for number, finger in enumerate(FINGERS[: traits["fingers"]]):
        start, way = (0.09, out) if number else (0.025, unit(out - (0, uniform(0.4, 1), 0)))
        knuckle = wrist + start * uniform(0.92, 1.08) * out + (0, 0.02 * max(number, 1) - 0.05, 0)
        palm = [(f"palm_{finger}", wrist + 0.25 * (knuckle - wrist))] * (traits["metacarpals"] and number > 0)
        limbs += line("hand", *palm, *((f"{finger}{n + 1}", knuckle + 0.03 * n * way) for n in range(3)))
    limbs += line("head", ("eye", (0.03, -0.09, top + 0.22))) * traits["eyes"]

    parent = {"second pelvis": "pelvis2", "spine": "spine1" if count > 1 else "hips"}.get(traits["legs from"], "hips")
    leg = [("hip_bone", (0.01, 0, hip + 0.05))] * (traits["legs from"] == "hip bones")
    spread, knee = width + uniform(0, 0.1), uniform(0, 0.04)
    leg += [("thigh", (width, 0, hip)), ("shin", ((width + spread) / 2, -knee, ankle + shin))]
    limbs += line(parent, *leg, ("foot", (spread, 0, ankle)), ("toe", (spread, -uniform(0.11, 0.17), 0.02)))
    if traits["feet"] == "loose":
        limbs = [(name, "root" if name == "foot" else above, head) for name, above, head in limbs]
    if traits["feet"] != "attached":
        limbs += line("root", ("pole", (width, -0.5, ankle + shin)))
    if traits["feet"] == "with targets":
        limbs += line("root", ("ik_foot", (spread, 0, ankle))) + line("root", ("ik_hand", wrist))
    for bone, child in (("upper_arm", "forearm"), ("forearm", "hand"), ("thigh", "shin")) if traits["twists"] else ():
        twisted = split(limbs, bone, child, uniform(0.4, 0.6))
        limbs = twisted if traits["twists"] == "chain" else [*limbs, twisted[-1]]
    rows += both_sides(limbs)
    return _with_extras(rng, traits, rows)


def _with_extras(rng, traits, rows):
    """Adds the leaf bones that exporters and riggers leave: end markers, and helpers of which one has strayed."""
    heads, parents = {name: head for name, _, head in rows}, {parent for _, parent, _ in rows}
    for name, parent, head in list(rows):
        if traits["end markers"] and name not in parents and not name.startswith(("pole", "ik")) and "_2" not in name:
            tip = heads[f"foot{name[-2:]}"] if name.startswith("shin") else head + 0.6 * (head - heads[parent])
            rows += line(name, (f"{name}_end", tip))
        if traits["helpers"] and name.startswith(("upper_arm.", "forearm.", "thigh.", "shin.", "spine", "hips")):
            rows += line(name, (f"{name}_helper", head + rng.normal(size=3) * (0.5 if name == "forearm.R" else 0.003)))
    return rows


def _quadruped(rng, traits):
    uniform = rng.uniform
    height, length, count = uniform(0.4, 0.9), uniform(0.5, 0.9), traits["spine"]
    rows = line(None, *[("root", (0, 0, 0))] * traits["root"], ("hips", (0, length / 2, 1.08 * height)))
    places = length * np.linspace(0.25, -0.3, count)
    rows += line("hips", *((f"spine{n + 1}", (0, y, height * uniform(1.05, 1.15))) for n, y in enumerate(places)))
    rise = np.array([0, -uniform(0.06, 0.14), uniform(0.02, 0.12)])
    neck = [f"neck{n + 1}" for n in range(traits["neck"])] + ["head"]
    base = np.array([0, -0.55 * length, 1.1 * height])
    rows += line(f"spine{count}", *((name, base + n * rise) for n, name in enumerate(neck)))
    rows += line("hips", *((f"tail{n}", (0, length / 2 + 0.08 + 0.1 * n, height)) for n in range(traits["tail"])))
    width = uniform(0.06, 0.14)
    hind = {"thigh": (0, 1), "shin": (-0.14, 0.64), "foot": (0.1, 0.3), "toe": (0.03, 0.03)}
    front = {"upper_arm": (0, 0.92), "forearm": (0.1, 0.58), "hand": (0.08, 0.2), "paw": (0.04, 0.03)}
    for parent, y, joints in (("hips", length / 2, hind), (f"spine{count}", -length / 2, front)):
        places = {
            name: (width, y + height * ahead, height * (z + uniform(-0.02, 0.02)))
            for name, (ahead, z) in joints.items()
        }
        rows += both_sides(line(parent, *places.items()))
    return rows


def _many_legs(rng, traits):
    uniform = rng.uniform
    height, span, fan = uniform(0.12, 0.25), uniform(0.3, 0.5), np.radians(uniform(20, 55))
    rows = line(None, *[("root", (0, 0, 0))] * traits["root"], ("hips", (0, 0, height)))
    for pair, angle in enumerate(np.linspace(fan, -fan, traits["pairs"])):
        out, reach = np.array([np.cos(angle), np.sin(angle), 0]), span * uniform(0.95, 1.05)
        profile = {
            "coxa": (0, height),
            "thigh": (0.15, height),
            "shin": (0.55, height + 0.1),
            "foot": (0.9, 0.5 * height),
            "toe": (1, 0.01),
        }
        joints = [(f"{name}{pair}", (0.1 + far * reach) * out + (0, 0, z)) for name, (far, z) in profile.items()]
        rows += both_sides(line("hips", *joints))
    claw = {"upper_arm": (0.06, -0.13, 0.02), "forearm": (0.2, -0.24, 0.07), "hand": (0.17, -0.4, 0.14)}
    return (
        rows
        + both_sides(line("hips", *((name, np.add(at, (0, 0, height))) for name, at in claw.items()))) * traits["claws"]
    )


def _name(plain, scheme):
    """A plain name as a scheme spells it. What the scheme has no word for keeps its name."""
    prefix, templates = SCHEMES[scheme].split("|")
    templates = dict(zip(PARTS, templates.split(","), strict=True))
    for suffix in ("_end", "_helper"):
        if plain.endswith(suffix):
            return _name(plain.removesuffix(suffix), scheme) + suffix
    stem, _, side = plain.partition(".")
    if stem.endswith("_2"):
        return templates["twist"].format(_name(f"{stem[:-2]}.{side}", scheme))
    part, number = stem.rstrip("0123456789"), stem[-1]
    template = templates.get("finger" if part in FINGERS else part)
    words = {"S": {"L": "Left", "R": "Right"}.get(side), "s": side, "l": side.lower(), "n": number}
    if part in FINGERS:
        words |= {"F": "Pinky" if part == "little" and scheme != "VRM" else part.title(), "f": FINGERS.index(part)}
    return prefix + template.format(**words) if template else plain


def _built(rng, traits, rows):
    """Gives the rows names, rolls, lengths, a size, an orientation, slight asymmetry, a rest pose and a clip."""

    def any_turn():
        return rotations.to_matrix(unit(rng.normal(size=4)))

    numbers = dict(zip((row[0] for row in rows), rng.permutation(len(rows)), strict=True))
    names = {plain: _name(plain, traits["scheme"]) if traits["scheme"] else f"b{n}" for plain, n in numbers.items()}
    scale, turn = 10 ** rng.uniform(-2, 2), any_turn()
    lean = 1 + rng.uniform(-0.02, 0.02)  # one side is a little wider
    heads = {name: scale * turn @ (head * (lean if head[0] > 0 else 1, 1, 1)) for name, _, head in rows}
    standing = {None: np.eye(4)} | {name: affine(any_turn(), head) for name, head in heads.items()}
    rows = sorted(rows, key=lambda row: names[row[0]])
    offsets = np.array([np.linalg.inv(standing[parent]) @ standing[name] for name, parent, _ in rows])
    rests = _folded(rows, offsets, standing) if traits["rest"] == "folded" else offsets.copy()
    if traits["rest"] == "no offsets":
        rests[:, :3, 3] = 0
    lengths = scale * rng.uniform(0.02, 0.2, len(rows))
    lengths[rng.integers(len(rows))] *= 10  # an importer's wild guess
    skeleton = Skeleton(
        Bone(names[name], names.get(parent), rest, length)
        for (name, parent, _), rest, length in zip(rows, rests, lengths, strict=True)
    )
    bases = np.linalg.inv(rests) @ offsets
    clip = skeleton.rest_pose(6)
    sways = np.array([name.split(".")[0] in ("spine1", "head", "upper_arm", "hand") for name, _, _ in rows])
    sway = rotations.from_vector(rng.normal(size=clip.location.shape) * 0.1 * sways[:, None])
    rotation = rotations.multiply(rotations.from_matrix(bases[:, :3, :3]), sway)
    return Sample(
        traits, skeleton, replace(clip, location=clip.location + bases[:, :3, 3], rotation=rotation), names, turn
    )


def _folded(rows, offsets, standing):
    """Rest offsets in which every chain points up, as in captures whose zero pose is no pose."""
    rests, up = offsets.copy(), unit(standing["head"][:3, 3] - standing["hips"][:3, 3])
    onward = {
        "collar": "upper_arm",
        "upper_arm": "forearm",
        "forearm": "hand",
        "thigh": "shin",
        "shin": "foot",
        "foot": "toe",
    }
    turns = {None: np.eye(3)}
    parents = {name: parent for name, parent, _ in rows}

    def turned(name):
        if name not in turns:
            stem, _, side = name.partition(".")
            turns[name] = turned(parents[name])
            if stem in onward and side in ("L", "R"):
                way = unit(standing[f"{onward[stem]}.{side}"][:3, 3] - standing[name][:3, 3])
                turns[name] = analytic.shortest_turn(way, up)
        return turns[name]

    for rest, (name, parent, _) in zip(rests, rows, strict=True):
        rest[:3, :3] = (turned(parent) @ standing[parent][:3, :3]).T @ turned(name) @ standing[name][:3, :3]
    return rests


def misreadings(sample):
    """Each role that was found wrongly, with what was found and what is right; and the body's warnings."""
    stance, traits = sample.stance(), sample.traits
    bones, plain = anatomy.map_bones(stance), {own: name for name, own in sample.names.items()} | {"": ""}

    def read(*names):
        return [plain[name] for name in names]

    def numbered(stem, count, side="", first=1):
        return [f"{stem}{n + first}{side}" for n in range(count)]

    def limbs(kind, *parts):
        return [(kind, side, *(f"{part}.{side[0]}" for part in parts)) for side in ("LEFT", "RIGHT")]

    found = {
        "pelvis": plain[bones.pelvis],
        "limbs": [(limb.kind, limb.side, *read(limb.upper, limb.lower, limb.end)) for limb in stance.body.limbs],
        "on toes": stance.body.limbs[0].on_toes if stance.body.limbs else None,
        "up": bool(norm(bones.up @ sample.turn - (0, 0, 1)) < 0.3),
        "forward": bool(norm(bones.forward @ sample.turn - (0, -1, 0)) < 0.3),
        "spine": read(*bones.spine),
        "neck": read(*bones.neck),
        "head": plain[bones.head],
        "tail": [name for name in read(*bones.tail) if not name.endswith("_end")],
        "eyes": read(*bones.eyes),
    }
    right = {"pelvis": "hips", "on toes": traits["kind"] != "person", "up": True, "forward": True}
    arms = limbs("LEG" if traits["kind"] == "quadruped" else "ARM", "upper_arm", "forearm", "hand")
    if traits["kind"] == "many legs":
        legs = [leg for n in range(traits["pairs"]) for leg in limbs("LEG", f"thigh{n}", f"shin{n}", f"foot{n}")]
        right["limbs"] = legs + arms * traits["claws"]
        if not traits["claws"]:  # it is the same from both ends, so nothing tells front from back or left from right
            del right["forward"]
            found["limbs"], right["limbs"] = (
                sorted((kind, *rest) for kind, _, *rest in each["limbs"]) for each in (found, right)
            )
    else:
        right |= {"limbs": limbs("LEG", "thigh", "shin", "foot") + arms, "head": "head"}
        right |= {part: numbered(part, traits[part]) for part in ("spine", "neck")}
        right["tail"] = numbered("tail", traits["tail"], first=0)
    if traits["kind"] == "person" and found["limbs"] == right["limbs"]:
        right["eyes"] = ["eye.L", "eye.R"] if traits["eyes"] else ["", ""]
        for side in ("LEFT", "RIGHT"):
            arm, leg, end = bones.limb(side, front=True), bones.limb(side, front=False), f".{side[0]}"
            fingers = {name: read(*chain) for name, chain in arm.fingers.items()}
            twists = read(*arm.upper_twist, *arm.lower_twist, *leg.upper_twist, *leg.lower_twist)
            for role, (value, truth) in {
                "clavicle": (plain[arm.clavicle], f"collar{end}" * traits["collar"]),
                "toe": (plain[leg.limb.toe], f"toe{end}"),
                "fingers": (fingers, {name: numbered(name, 3, end) for name in FINGERS[: traits["fingers"]]}),
                "twists": (
                    twists,
                    [f"{bone}_2{end}" for bone in ("upper_arm", "forearm", "thigh") if traits["twists"]],
                ),
            }.items():
                found[role + end], right[role + end] = value, truth
    return {role: (found[role], truth) for role, truth in right.items() if found[role] != truth}, stance.body.warnings


if __name__ == "__main__":
    counts = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        drawn = sample(seed)
        wrong, warnings = misreadings(drawn)
        group = f"{drawn.traits['kind']}, {'named' if drawn.traits['scheme'] else 'unnamed'}"
        counts.update([group] + [f"{group}, misread"] * bool(wrong) + [f"{group}, warned"] * bool(warnings))
        if wrong or warnings:
            print(seed, *(f"{name}: {value}," for name, value in drawn.traits.items() if value))
            print(*(f"  {role}: {found}" for role, (found, _) in wrong.items()), *warnings, sep="\n")
    print(*(f"{group}: {count}" for group, count in sorted(counts.items())), sep="\n")
