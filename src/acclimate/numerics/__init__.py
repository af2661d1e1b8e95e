"""Pure array functions. Rows are samples. Nothing here imports the rest of acclimate."""
