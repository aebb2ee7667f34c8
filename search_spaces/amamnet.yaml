# The main search, sized for a laptop: AMamNet on Indian Pines at its paper's pixel counts (695 in all).
# It searches the learning rate, the stack depth, the band count and SSANet-BS's λ together.
name: amamnet
data:
  scene: indian_pines
split:
  protocol: per_class  # the paper's random pixels, which flatter; `spatial` does not
  train: 50
  small_class: 15
  folds: 2  # scores trials on all 695; on a fifth of them the best trials and epochs tie
  seed: 0
space:
  reduce:
    mnf:
      n_bands: {low: 15, high: 35}
    ssanet_bs:
      n_bands: {low: 10, high: 30, step: 5}
      sparsity: [1e-4, 1e-3, 1e-2, 1e-1]
      width: 4  # a narrow decoder; the paper's has 64 channels
      epochs: 5
  model:
    amamnet:
      lr: {low: 2e-3, high: 1.2e-2, log: true}
      depth: [1, 2]
      # A narrower network on a short, regularised schedule, in place of the paper's 200 epochs.
      patch: 11
      width: 32
      stem_width: 4
      state_size: 8
      dropout: 0.2
      scaling: standard
      epochs: 32
      batch_size: 32
      optimizer: adamw
      weight_decay: 0.02
      warmup: 0.2
      augment: true
      label_smoothing: 0.1
      averaging: 0.65  # so that the best epoch is sound even if it comes before the rate has fallen
search:
  trials: 12
  objective: oa
  sampler: tpe
  seed: 0
