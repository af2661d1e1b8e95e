"""The few kinds of fitted predictor, and the file that stores them."""
