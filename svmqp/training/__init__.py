"""From validated data to a model: class pairs, formulations, assembly."""
