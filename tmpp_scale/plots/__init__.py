"""Figures of motifs, profiles and roles."""
