import hashlib

import numpy as np

from hsitune.data.fingerprints import fingerprints, telling_fingerprints


def test_the_recipe_is_the_one_that_stored_models_used():
    weight = int.from_bytes(hashlib.shake_128(b"spectrum").digest(16)[8:], "little") | 1
    assert fingerprints(np.array([[0, 1]], np.int16)).tolist() == [0x3F800000 * weight % 2**64]


def test_near_spectra_differ_and_few_bands_prove_nothing():
    spectra = np.indices((8,) * 5).reshape(5, -1).T
    assert len(telling_fingerprints(spectra)) == 8**5
    assert len(telling_fingerprints(spectra[:, :3])) == 0
