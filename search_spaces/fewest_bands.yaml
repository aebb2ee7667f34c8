# Accuracy against the number of bands. The Pareto front is printed; `--trial N` registers another of its points.
# There is no filter, so the front shows what the bands alone can do.
name: fewest-bands
data: {scene: indian_pines}
split: {protocol: fraction, train: 0.1, folds: 5}
space:
  reduce:
    uniform: {n_bands: &counts {low: 2, high: 30}}
    ocf: {n_bands: *counts, variant: auto}
    wilks: {n_bands: *counts}
    bhattacharyya: {n_bands: *counts, radius: auto}
  model:
    svm: {C: {low: 10, high: 1000, log: true}, gamma: {low: 0.3, high: 5, log: true}}
search: {objective: [oa, n_bands], trials: 100}
