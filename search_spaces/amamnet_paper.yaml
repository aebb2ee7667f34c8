# AMamNet by its paper's own recipe, on Hong's fixed split of Indian Pines. docs/papers.md has its result and cost.
# The recipe is the method's defaults, spelt out: all 200 bands, and 200 epochs of which 10 warm up.
name: amamnet-paper
data:
  scene: indian_pines
split:
  protocol: masks
  train: hong
space:
  model:
    amamnet:
      patch: 8
      depth: 1
      epochs: 200
      batch_size: 64
      optimizer: adam
      lr: 5e-4
      schedule: cosine
      warmup: 0.05
search:
  trials: 1
