"""Images to vectors: the backbones and their cache."""
