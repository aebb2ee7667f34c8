"""A generated scene that needs its LiDAR."""

import numpy as np


def generate_with_lidar(size=(32, 32), bands=12, field=16, noise=0.3, channels=1, seed=0):
    """A cube, its LiDAR in metres, and labels. Four classes: two spectra, each at two heights."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(size) // field
    labels = 1 + (2 * rows + columns) % 4
    material, tall = np.divmod(labels - 1, 2)
    spectra = 3 + np.sin(np.linspace(0, 5, bands) + np.array([[0], [2]]))
    cube = spectra[material] + noise * rng.normal(size=(*size, bands))
    lidar = 120 + 8 * tall[..., None] + 2 * noise * rng.normal(size=(*size, channels))
    return cube.astype(np.float32), lidar.astype(np.float32), labels
