"""Allotments as Slurm reservations."""
