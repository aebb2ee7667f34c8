from hsitune.kernels.compiling import compiled


def double(value):
    return 2 * value


def test_a_kernel_is_cached_where_it_can_be_and_runs_where_it_cannot():
    assert compiled()(double).stats.cache_path
    uncached = compiled()(eval("lambda value: 2 * value"))  # with no file, Numba has no place for its cache
    assert (uncached(4), uncached.stats.cache_path) == (8, None)
