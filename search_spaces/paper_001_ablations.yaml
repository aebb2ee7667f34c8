# Figures 13 and 14 of SSANet-BS, Remote Sensing 16(15):2848, 2024: the network with one part changed.
# This is the quick setting. Remove width and epochs from the first block, which the others share, for the paper's.
name: paper-001-ablations
data: {scene: indian_pines}
split: {protocol: fraction, train: 0.1}
space:
  - name: whole
    reduce: {ssanet_bs: &shared {n_bands: {low: 5, high: 30, step: 5}, width: 4, epochs: 10}}
    model: svm
  - {name: no band-width attention, reduce: {ssanet_bs: {<<: *shared, width_attention: false}}, model: svm}
  - {name: no band-height attention, reduce: {ssanet_bs: {<<: *shared, height_attention: false}}, model: svm}
  - {name: neither, reduce: {ssanet_bs: {<<: *shared, width_attention: false, height_attention: false}}, model: svm}
  - {name: two stages, reduce: {ssanet_bs: {<<: *shared, structure: two_stage}}, model: svm}
  - {name: two stages by entropy, reduce: {ssanet_bs: {<<: *shared, structure: two_stage_entropy}}, model: svm}
search: {compare: [name, n_bands], trials: 1, repeats: 5}
