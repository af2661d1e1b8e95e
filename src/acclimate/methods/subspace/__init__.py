"""Methods that map both domains into one subspace, then classify there."""
