# The comparison of SSANet-BS, Remote Sensing 16(15):2848, 2024: each method at 5 to 30 bands, before one SVM.
# The paper uses the 220-band cube and does not give its SVM's settings. BS-Net-FC, OCF and the last four are additions.
# The networks have their quick settings here. Remove all but n_bands and sparsity to train them in full, on a GPU.
name: paper-001-comparison
data: {scene: indian_pines}
split: {protocol: fraction, train: 0.1}
space:
  reduce:
    none:
    lle: {n_bands: &counts {low: 5, high: 30, step: 5}}
    isomap: {n_bands: *counts}
    mvpca: {n_bands: *counts}
    efdpc: {n_bands: *counts}
    asps: {n_bands: *counts}
    sopsrl: {n_bands: *counts}
    grsc: {n_bands: *counts}
    s4p: {n_bands: *counts}
    bsnet_conv: {n_bands: *counts, patch: 7, samples: 1024, epochs: 10, lr: 1e-3}
    darecnet_bs: {n_bands: *counts, samples: 512, epochs: 2}
    ssanet_bs: {n_bands: *counts, sparsity: 0.01, width: 4, epochs: 10}
    bsnet_fc: {n_bands: *counts, samples: 8192, epochs: 10, lr: 1e-3}
    ocf: {n_bands: *counts}
    uniform: {n_bands: *counts}
    random: {n_bands: *counts}
    wilks: {n_bands: *counts}
    bhattacharyya: {n_bands: *counts}
  model: svm
search: {compare: [reduce, n_bands], trials: 1, repeats: 5}
