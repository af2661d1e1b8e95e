"""Networks trained by gradient descent. Only `base` and `estimators` load without PyTorch."""
