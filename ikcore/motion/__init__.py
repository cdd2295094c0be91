"""Motion over time: paths, and solving a clip as a whole."""
