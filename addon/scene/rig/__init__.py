"""An armature as Blender stores it: bones, limits, masses and pose channels."""
