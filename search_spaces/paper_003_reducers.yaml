# Six reducers before nine models, each pairing with the same number of trials.
# Another of the paper's scenes: --set data.scene=salinas, or pavia_university, ksc or botswana.
name: paper-003-reducers
data: {scene: indian_pines}
# The paper draws pixels at random and gives no share. --set split.protocol=spatial keeps test pixels apart.
split: {protocol: fraction, train: 0.6}
space:
  reduce:
    pca: {n_bands: &counts [10, 20, 30]}
    mnf: {n_bands: *counts}
    fa: {n_bands: *counts}
    ica: {n_bands: *counts}
    svd: {n_bands: *counts}
    lda: # one component fewer than there are classes
  model:
    random_forest: auto
    decision_tree: auto
    naive_bayes: auto
    qda: auto
    logistic: auto
    svm: auto
    knn: auto
    cnn: {lr: {low: 1e-3, high: 1e-2, log: true}, epochs: 6}
    lstm: {lr: {low: 3e-3, high: 3e-2, log: true}, epochs: 6}
search: {compare: [reduce, model], trials: 5}
