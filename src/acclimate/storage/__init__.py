"""Safe writes, the cache folder, and the limits on input."""
