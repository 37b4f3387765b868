"""The working-set loop and its engines. `route.improve` is the way in."""
