"""The Python interface: the only code that joins the stages."""
