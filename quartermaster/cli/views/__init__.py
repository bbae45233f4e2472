"""Values as tables and text."""
