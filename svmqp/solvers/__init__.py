"""The working-set loop and its engines. `route.solve` is the way in."""
