"""Networks that classify a patch. B is bands, P the patch side, K classes and N the batch."""
