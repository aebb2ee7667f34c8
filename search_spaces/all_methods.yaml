# Every method in one study, for a cluster with GPUs. The first trials run each method once at its defaults;
# the sampler then spends the rest where the scores are.
#   hsitune run all_methods --address auto
# The scene has LiDAR, so that the fusion networks can take part. For a scene without it, remove the last seven models.
name: all-methods
data: {scene: houston2013}
split: {protocol: masks, train: official, folds: 3}
space:
  reduce:
    none: auto
    pca: auto
    mnf: auto
    normalised: auto
    derivative: auto
    mixed: auto
    fa: auto
    ica: auto
    lda: auto
    svd: auto
    lle: auto
    isomap: auto
    ssanet_bs: auto
    bsnet_conv: auto
    bsnet_fc: auto
    darecnet_bs: auto
    mvpca: auto
    efdpc: auto
    ocf: auto
    asps: auto
    sopsrl: auto
    grsc: auto
    s4p: auto
    uniform: auto
    random: auto
    wilks: auto
    bhattacharyya: auto
  filter:
    none: auto
    gaussian: auto
    edge_preserving: auto
    multiscale: auto
  model:
    svm: auto
    knn: auto
    random_forest: auto
    extra_trees: auto
    decision_tree: auto
    logistic: auto
    naive_bayes: auto
    qda: auto
    kernel_ridge: auto
    shrunken_lda: auto
    boosted_trees: auto
    pixel_mlp: auto
    amamnet: auto
    ablstm: auto
    hybridsn: auto
    spectralformer: auto
    hit: auto
    ssftt: auto
    hyper_es2t: auto
    morphformer: auto
    smesc: auto
    dbctnet: auto
    hsimamba: auto
    s2mamba: auto
    cnn: auto
    lstm: auto
    fcn: auto
    hslinet: auto
    two_branch: auto
    endnet: auto
    mdl_middle: auto
    mdl_cross: auto
    fusatnet: auto
    s2enet: auto
search: {trials: 2000, time: 8h, ensemble: auto}
