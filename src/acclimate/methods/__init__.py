"""The estimators, a module or folder per family."""
