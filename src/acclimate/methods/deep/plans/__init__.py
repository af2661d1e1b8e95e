"""What each deep method supplies: its modules, and the stages that train them."""
