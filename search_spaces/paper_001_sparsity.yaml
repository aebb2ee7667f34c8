# Table 2 of SSANet-BS, Remote Sensing 16(15):2848, 2024: the mean OA over band counts for each λ.
# This is the quick setting. The paper's is --set space.reduce.ssanet_bs.width=64 --set space.reduce.ssanet_bs.epochs=100
name: paper-001-sparsity
data: {scene: indian_pines}
split: {protocol: fraction, train: 0.1}
space:
  reduce:
    ssanet_bs:
      n_bands: {low: 5, high: 30, step: 5}
      sparsity: [1e-4, 1e-3, 1e-2, 1e-1]
      loss: code  # the authors'; in the paper's own form these values of λ do next to nothing
      width: 4
      epochs: 10
  model: svm
search: {compare: [sparsity, n_bands], trials: 1, repeats: 5}
