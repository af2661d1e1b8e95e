"""The local page on which a person sees a run's labels, corrects them, and writes the results again."""
