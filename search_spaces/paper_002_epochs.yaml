# Figure 3 of Yang et al., HSLiNets, 2024: HSLiNet's accuracy and training time against the number of epochs.
# Each row is refitted up to its best validation epoch, which may come before its last.
name: paper-002-epochs
data: {scene: houston2013}
split: {protocol: masks, train: official}
space:
  model:
    hslinet: {epochs: [20, 40, 60, 80, 100, 150, 200]}
search: {compare: [epochs], trials: 1}
