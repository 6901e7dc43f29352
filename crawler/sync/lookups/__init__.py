"""What rendering one page may learn about the others."""
