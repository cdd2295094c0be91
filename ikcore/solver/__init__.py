"""Problems, results and the solvers."""
