"""Layers on batches whose samples lie side by side in the processor's registers."""
