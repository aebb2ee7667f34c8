# The best 15 bands for a pixel SVM, on the split of the SSANet-BS paper: 10% of each class, five times over.
name: fifteen-bands
data: {scene: indian_pines}
split: {protocol: fraction, train: 0.1, folds: 5}
space:
  reduce:
    uniform: {n_bands: 15}
    wilks: {n_bands: 15}
    bhattacharyya: {n_bands: 15, radius: [1, 2]}
  model:
    svm: {C: [100, 300], gamma: [1.0, 1.5, 2.0]}
search: {sampler: grid, trials: 24, repeats: 5}
