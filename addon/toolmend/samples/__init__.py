"""Synthetic replies, for the demo and for the rules' examples."""
