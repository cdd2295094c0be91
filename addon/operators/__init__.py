"""The `bpy.ops.tether` operators: thin shells over `jobs` and `scene`."""
