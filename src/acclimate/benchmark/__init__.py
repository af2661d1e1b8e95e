"""Published protocols. A suite is a TOML file, and one runner serves all."""
