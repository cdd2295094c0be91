"""The demo is a good example of the whole chain of jobs, and its picture shows it."""

import bpy
import builders
import characters
import numpy as np
import pytest
from grounds import faults, heads
from PIL import Image, ImageSequence

from tether_ik.demo import builder
from tether_ik.demo.gif import write_gif
from tether_ik.demo.picture import Picture

pytestmark = pytest.mark.one_blender


def test_the_hero_climbs_to_the_bottle_looks_at_it_and_lifts_it(tmp_path):
    hero, report = builder.build(bpy.context)
    assert faults(report) == []
    start, end = heads(hero, [1, builder.FRAMES], "hips")[0]
    assert np.abs([start - builder.PATH[0], end - builder.PATH[-1]])[:, :2].max() < 0.08
    assert abs(characters.skin(hero)[:, 2].min() - builder.TOP) < 0.005

    bottle, grips, places = bpy.data.objects["Bottle"], [], []
    for frame in (builder.TAKES, builder.FRAMES):
        head, hand = builders.play(hero, [frame])[0, [hero.pose.bones.find(name) for name in ("head", "hand.R")]]
        places.append(np.array(bottle.matrix_world.translation))
        grips.append(np.array(bottle.matrix_world.inverted()) @ hand)
        face = -head[:3, :3] @ np.array(hero.data.bones["head"].matrix_local)[1, :3]
        assert face @ characters.unit(places[-1] - head[:3] @ (0, builder.HERO.head, 0, 1)) > np.cos(np.radians(10))
    assert places[1][2] > places[0][2] + 0.3
    assert np.abs(grips[1] - grips[0]).max() < 2e-3
    assert np.linalg.norm(grips[0][:3, 3]) < 0.15

    picture, frames = Picture(bpy.context), [1, builder.FRAMES]
    picture.save_animation(tmp_path / "demo.gif", frames)
    shirts = []
    for frame, image in zip(frames, ImageSequence.Iterator(Image.open(tmp_path / "demo.gif")), strict=True):
        pixels = np.asarray(image.convert("RGB"), int)
        assert np.abs(pixels - picture.draw(frame)).mean() < 2
        shirts.append(np.median(np.nonzero(pixels[..., 0] > pixels[..., 2] + 150)[1]) / image.width)
    assert shirts[0] < 0.45
    assert shirts[1] > 0.7


def test_a_gif_of_few_colours_reads_back_exactly(tmp_path):
    random = np.random.default_rng(0)
    frames = (32 * random.integers(0, 6, (4, 90, 120, 3))).astype(np.uint8)  # noise fills the table of codes
    frames[2], frames[3, 20:] = frames[1], frames[1, 20:]
    write_gif(tmp_path / "noise.gif", frames, frames, 20)
    read = [np.asarray(image.convert("RGB")) for image in ImageSequence.Iterator(Image.open(tmp_path / "noise.gif"))]
    assert np.array_equal(read, frames)
