# PCA or MNF before SVM, KNN, CNN and LSTM: eight pairings, each with the same number of trials.
# Another of the paper's scenes: --set data.scene=salinas, or pavia_university, ksc or botswana.
name: paper-003-pairings
data: {scene: indian_pines}
# The paper draws pixels at random and gives no share. --set split.protocol=spatial keeps test pixels apart.
split: {protocol: fraction, train: 0.6}
space:
  reduce:
    pca: {n_bands: {low: 10, high: 40}}
    mnf: {n_bands: {low: 10, high: 40}}
  model:
    svm: auto
    knn: auto
    cnn: {lr: {low: 1e-3, high: 1e-2, log: true}, epochs: 6}
    lstm: {lr: {low: 3e-3, high: 3e-2, log: true}, epochs: 6}
search: {compare: [reduce, model], trials: 20}
