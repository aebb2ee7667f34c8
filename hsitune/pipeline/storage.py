from hsitune.methods.storage import dump_method, load_method

__all__ = ["dump_method", "load_method"]
