"""The demo: a scene that the project builds itself, and its picture."""
