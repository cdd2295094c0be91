"""The `bpy.ops.tether` operators: thin wrappers around `jobs` and `scene`.

These modules load when the add-on is enabled. Whatever would load `ikcore` is imported in the function that uses it.
"""
