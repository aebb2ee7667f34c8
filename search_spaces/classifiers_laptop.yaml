# Every classifier on Hong's Indian Pines split, in about half an hour of one core. One trial each, so no tuning:
# raise search.trials to tune the classical models, and see paper_000_comparison for the papers' full sizes.
name: classifiers-laptop
data: {scene: indian_pines}
split: {protocol: masks, train: hong}
space:
  - model: {svm: auto, knn: auto, random_forest: auto, extra_trees: auto, decision_tree: auto, logistic: auto,
            naive_bayes: auto, qda: auto}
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
