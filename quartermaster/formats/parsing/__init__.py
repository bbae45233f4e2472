"""Values as people type them, on the command line, in files and in forms."""
