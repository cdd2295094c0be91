"""All that a .blend file stores: `rig.tether` on objects and `pose_bone.tether` on their bones."""
