# Every classifier on Hong's Indian Pines split, sized for a laptop: the classical models at their defaults on all
# bands, and the networks on MNF components with a short schedule. Nothing is tuned; paper_000_comparison tunes.
name: classifiers-laptop
data: {scene: indian_pines}
split: {protocol: masks, train: hong}
space:
  - model: [svm, knn, random_forest, extra_trees, decision_tree, logistic, naive_bayes, qda]
  - reduce:
      mnf: {n_bands: 20}
    model:
      amamnet: &short
        {scaling: standard, patch: 9, epochs: 30, batch_size: 32, lr: 3e-3, weight_decay: 1e-4, schedule: cosine,
         warmup: 0.1, augment: true, label_smoothing: 0.1}
      ablstm: {<<: *short, lr: 1e-2, epochs: 60}
      spectralformer: *short
      hyper_es2t: *short
      morphformer: *short
      hsimamba: *short
      s2mamba: {<<: *short, patch: 7}
      cnn: *short
      lstm: {<<: *short, lr: 1e-2}
      hybridsn: {<<: *short, patch: 13}
      ssftt: {<<: *short, patch: 13}
      hit: {<<: *short, lr: 1e-3, early_depth: 2, depth: 2, width: 128}
  - reduce:
      mnf: {n_bands: 30}
    model:
      dbctnet: {<<: *short, lr: 1e-2}
  - reduce:
      mnf: {n_bands: 64}  # its last stage but one has a quarter as many channels
    model:
      smesc: {<<: *short, compression: 1, rounds: 0}
search: {compare: [model], trials: 1}
