# Tables II and III of Yang et al., HSLiNets, 2024: HSLiNet without each of its parts, and on each source alone.
# Each row is run for the released network and for a reconstruction of the one that the paper describes.
name: paper-002-ablations
data: {scene: houston2013}
split: {protocol: masks, train: official}
space:
  - name: whole
    model:
      hslinet: {variant: [released, paper], sources: [all, hsi, lidar]}
  - name: no spatial block
    model:
      hslinet: {variant: [released, paper], sources: [all, hsi, lidar], spatial_block: false}
  - name: no reversed stream
    model:
      hslinet: {variant: [released, paper], reversed_stream: false}
  - name: no forward stream
    model:
      hslinet: {variant: [released, paper], forward_stream: false}
  - name: spatial block alone
    model:
      hslinet: {variant: [released, paper], forward_stream: false, reversed_stream: false}
search: {compare: [variant, name, sources], trials: 1}
