"""A rig's stored goals, contacts and settings, read from the scene as the input of `ikcore`."""
