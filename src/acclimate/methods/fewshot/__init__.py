"""Methods that learn from a few labelled target rows, and ignore the unlabelled ones."""
