import numpy as np

from hsitune.data.image import Image, Pixels
from hsitune.methods.parameters import Range, param
from hsitune.methods.reducers.base import covariance, eigenpairs
from hsitune.methods.registry import register
from hsitune.methods.selectors.base import Selector
from hsitune.methods.selectors.shared.band_statistics import exact_spectra, unit_range
from hsitune.training.context import Context


@register
class MVPCA(Selector):
    """Maximum-variance PCA: the bands that load most on the principal components."""

    name = "mvpca"
    citation = "Chang, Du, Sun and Althouse, IEEE TGRS 37(6), 1999"
    deterministic = True
    components: int = param(0, "leading components that count; 0 is all, which ranks by variance", low=0)
    scaling: str = param("none", "the values as they are, or each band to [0, 1]", choices=("none", "minmax"))
    space = {"n_bands": Range(5, 30), "scaling": ["none", "minmax"]}

    def score(self, image: Image, train: Pixels | None, context: Context) -> np.ndarray:
        spectra = exact_spectra(image)
        values, vectors = eigenpairs(covariance(unit_range(spectra, 0) if self.scaling == "minmax" else spectra))
        return (vectors**2 * values)[:, : self.components or None].sum(1)
