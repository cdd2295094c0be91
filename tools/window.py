"""Drives a real Blender window from a script: simulated mouse and keys, and screenshots.

A scenario is a generator. Each `yield` lets Blender handle events and draw:

    def scenario(view):
        yield from view.show_sidebar("Tether")
        yield from view.click(*view.at_point((0, 0, 1)))
        yield from view.screenshot("picture.png")

    window.run(scenario)

Start it with `blender --factory-startup --enable-event-simulate --python SCRIPT`. Screenshots need X11 and `scrot`.
"""

import os
import subprocess
import sys
import time
import traceback
from itertools import product
from pathlib import Path

import bpy
from bpy_extras.view3d_utils import location_3d_to_region_2d

STEP_SECONDS = 0.1
SWEEP_SECONDS = 0.01  # the step while the mouse searches for a button
ROW = 18  # pixels: a little less than a button's height
COLUMNS = (0.66, 0.3)  # where the mouse searches, as shares of the sidebar's width
PATIENCE_SECONDS = 90


class View:
    """The first window's 3D view. Positions are pixels from the window's lower left corner."""

    def __init__(self):
        self.mouse = (0, 0)
        self._found = {}

    @property
    def window(self):
        """Looked up afresh each time, since loading a file or undoing may replace it."""
        return bpy.context.window_manager.windows[0]

    @property
    def area(self):
        return next(area for area in self.window.screen.areas if area.type == "VIEW_3D")

    @property
    def space(self):
        return self.area.spaces.active

    def region(self, kind="WINDOW"):
        """A part of the view: "WINDOW" is the scene, and "UI" the sidebar."""
        return next(region for region in self.area.regions if region.type == kind)

    def context(self):
        """Within this `with` block, operators run as if the mouse were over the view."""
        return bpy.context.temp_override(window=self.window, area=self.area, region=self.region())

    def at_point(self, point):
        """Where a point of the world is drawn."""
        region = self.region()
        x, y = location_3d_to_region_2d(region, self.space.region_3d, point)
        return region.x + round(x), region.y + round(y)

    def in_sidebar(self, right, down):
        """The position so many pixels from the sidebar's upper left corner."""
        region = self.region("UI")
        return region.x + right, region.y + region.height - down

    def redraw(self):
        """Lets the view draw, twice, since a panel's layout settles on the second."""
        for _ in range(2):
            self.area.tag_redraw()
            yield

    def maximize(self):
        """Gives the view the whole window."""
        with self.context():
            bpy.ops.screen.screen_full_area()
        yield from self.redraw()

    def show_sidebar(self, tab):
        """Opens the sidebar at a tab."""
        self.space.show_region_ui = True
        yield from self.redraw()  # the tabs exist only once the sidebar has been drawn
        self.region("UI").active_panel_category = tab
        yield from self.redraw()

    def event(self, kind, value, **modifiers):
        """Sends one event at the mouse's position. `modifiers` are such as `ctrl=True`."""
        self.window.event_simulate(kind, value, x=self.mouse[0], y=self.mouse[1], **modifiers)
        yield

    def move(self, x, y, **modifiers):
        """Moves the mouse."""
        self.mouse = (x, y)
        yield from self.event("MOUSEMOVE", "NOTHING", **modifiers)

    def tap(self, key, **modifiers):
        """Presses and releases a key or a mouse button."""
        for value in ("PRESS", "RELEASE"):
            yield from self.event(key, value, **modifiers)

    def taps(self, keys):
        """Taps many keys at once."""
        for key, value in product(keys, ("PRESS", "RELEASE")):
            self.window.event_simulate(key, value, x=self.mouse[0], y=self.mouse[1])
        yield

    def click(self, x, y, **modifiers):
        """Clicks the left button. A button of a panel answers only once the mouse has moved over it."""
        yield from self.move(x, y + 1)
        yield from self.move(x, y)
        yield from self.tap("LEFTMOUSE", **modifiers)

    def glide(self, x, y, steps=4, **modifiers):
        """Moves the mouse in a straight line."""
        from_x, from_y = self.mouse
        for step in range(1, steps + 1):
            share = step / steps
            yield from self.move(
                round(from_x + share * (x - from_x)), round(from_y + share * (y - from_y)), **modifiers
            )

    def press(self, x, y):
        """Presses the left button at a position, and holds it."""
        yield from self.move(x, y + 1)
        yield from self.move(x, y)
        yield from self.event("LEFTMOUSE", "PRESS")

    def release(self):
        """Lets the left button go."""
        yield from self.event("LEFTMOUSE", "RELEASE")

    def until(self, condition):
        """Waits for `condition()` to hold, however slow the machine."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            yield

    def call(self, operator, **options):
        """Starts an operator as its button would, and waits for it to end."""
        with self.context():
            status = operator("INVOKE_DEFAULT", True, **options)
        assert "CANCELLED" not in status
        yield
        yield from self.until(lambda: not self.window.modal_operators)

    def hovered(self):
        """The call that the sidebar's button under the mouse makes, or the name of its property, or ""."""
        with bpy.context.temp_override(window=self.window, area=self.area, region=self.region("UI")):
            if bpy.ops.ui.copy_python_command_button.poll():
                bpy.ops.ui.copy_python_command_button()
                return bpy.context.window_manager.clipboard
            return bpy.context.property[1].rpartition(".")[2] if bpy.context.property else ""

    def hover(self, x, y):
        """Moves the mouse quickly, and returns what is `hovered`."""
        for self.mouse in ((x, y + 1), (x, y)):
            self.window.event_simulate("MOUSEMOVE", "NOTHING", x=self.mouse[0], y=self.mouse[1])
        yield SWEEP_SECONDS
        return self.hovered()

    def find(self, name):
        """Moves the mouse down the sidebar, to the first button whose call or property contains `name`."""
        yield from self.redraw()
        sidebar = self.region("UI")
        rows = range(2 * ROW, sidebar.height, ROW)
        places = [self.in_sidebar(round(share * sidebar.width), down) for down, share in product(rows, COLUMNS)]
        for place in (self._found.get(name, places[0]), *places):
            if name in (yield from self.hover(*place)):
                self._found[name] = place
                return
        raise AssertionError(f"the sidebar shows no {name}")

    def push(self, name):
        """Clicks the button that `find` finds, and waits for its operator to end."""
        yield from self.find(name)
        yield from self.tap("LEFTMOUSE")
        yield from self.until(lambda: not self.window.modal_operators)

    def type(self, text):
        """Types letters, digits, points, spaces and minus signs, and then Enter."""
        digits = ["ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE"]
        keys = dict(zip("0123456789.- ", [*digits, "PERIOD", "MINUS", "SPACE"], strict=True))
        for letter in text:
            key, (x, y) = keys.get(letter, letter.upper()), self.mouse
            self.window.event_simulate(key, "PRESS", unicode=letter, x=x, y=y)
            self.window.event_simulate(key, "RELEASE", x=x, y=y)
        yield
        yield from self.tap("RET")

    def screenshot(self, path, box=None):
        """Saves the view, or a box (x, y, width, height), as a PNG. Blender's own screenshots are black under Xvfb."""
        yield from self.redraw()
        x, y, width, height = box or (self.area.x, self.area.y, self.area.width, self.area.height)
        on_screen = f"{self.window.x + x},{self.window.height - y - height},{width},{height}"
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["scrot", "--overwrite", "--autoselect", on_screen, str(path)], check=True)


def install(archive):
    """Installs and enables an extension zip. Point BLENDER_USER_RESOURCES at a spare folder to keep your profile."""
    bpy.ops.extensions.package_install_files(filepath=str(archive), repo="user_default", enable_on_install=True)


def run(scenario, step_seconds=STEP_SECONDS):
    """Steps `scenario(view)` from a timer, then ends Blender: with status 1 if it or any drawing code raised."""
    bpy.context.preferences.view.show_splash = False
    bpy.context.preferences.view.show_tooltips = False
    steps = scenario(View())

    def step():
        try:
            return next(steps) or step_seconds
        except StopIteration:
            _leave(int(hasattr(sys, "last_value")))  # Python sets it when Blender prints a callback's error
        except Exception:  # noqa: BLE001  Blender would only print it, and stay open
            traceback.print_exc()
            _leave(1)

    bpy.app.timers.register(step, first_interval=5 * STEP_SECONDS, persistent=True)


def _leave(status):
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
