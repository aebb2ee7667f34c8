"""Scenes, readers, splits and patches."""
