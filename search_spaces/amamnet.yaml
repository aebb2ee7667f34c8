# The main search, sized for a laptop: AMamNet on Indian Pines at its paper's pixel counts (695 in all).
# It searches the learning rate, the stack depth, the band count, SSANet-BS's λ and the filter together.
# The filter gives most of the accuracy: docs/papers.md measures each part.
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
      n_bands: {low: 35, high: 55}
      neighbour: [lower_right, lower]
    ssanet_bs:
      n_bands: {low: 10, high: 30, step: 5}
      sparsity: [1e-4, 1e-3, 1e-2, 1e-1]
      loss: code  # the authors'; in the paper's own form these values of λ do next to nothing
      width: 4  # a narrow decoder; the paper's has 64 channels
      epochs: 3
  filter:
    edge_preserving: {radius: {low: 20, high: 40}, guides: {low: 4, high: 8}, passes: 5, contrast: 2.5}
  model:
    amamnet:
      lr: {low: 5e-3, high: 1.5e-2, log: true}
      depth: [1, 2]
      # A narrower network on a short, regularised schedule, in place of the paper's 200 epochs.
      patch: 3  # the filter has already gathered each pixel's field
      width: 32
      stem_width: 4
      state_size: 8
      dropout: 0.5
      scaling: standard
      epochs: 20
      batch_size: 32
      optimizer: adamw
      weight_decay: {low: 0.3, high: 1.0}
      warmup: 0.2
      augment: true
      label_smoothing: 0.2
      averaging: 0.7  # so that the best epoch is sound even if it comes before the rate has fallen
search:
  trials: 14
  ensemble: 5
  objective: oa
  sampler: tpe
  seed: 0
