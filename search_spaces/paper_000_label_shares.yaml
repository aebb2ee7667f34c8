# Table 11 of Liu et al., Atmosphere 16(5):541, 2025: three networks on a tenth, half and all of the training labels.
# The paper runs it on LongKou: --set data.scene=longkou
name: paper-000-label-shares
data: {scene: indian_pines}
split: {protocol: per_class, train: 50, small_class: 15}
space:
  model: [smesc, dbctnet, amamnet]
search: {compare: [model], label_shares: [0.1, 0.5, 1.0], trials: 1, repeats: 5}
