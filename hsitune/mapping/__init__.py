"""From a model and a scene to maps, areas and scores."""
