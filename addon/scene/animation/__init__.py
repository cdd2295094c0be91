"""Actions, F-curves and NLA strips: reading a rig's source motion and writing keys."""
