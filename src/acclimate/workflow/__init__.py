"""The only place that joins the stages: data, backbones, methods, model, evaluation and report."""
