"""How far a result can be trusted, judged with no scoring labels."""
