# Table I of Yang et al., HSLiNets, 2024: HSLiNet against six rivals on Houston 2013, each with its own paper's recipe.
# The released HSLiNet code draws its training pixels at random, so its 96.68% is no target for this official split.
# FusAtNet needs a GPU. To tune a network instead, write `auto` for it and raise search.trials.
name: paper-002-comparison
data: {scene: houston2013}
split: {protocol: masks, train: official}
space:
  # The originals of these two show each patch four times an epoch.
  - {name: TwoBranch, model: {two_branch: {epochs: 240}}}
  - {name: FusAtNet, model: {fusatnet: {epochs: 80}}}
  - {name: EndNet, model: endnet}
  - {name: MDL-Middle, model: mdl_middle}
  - {name: MDL-Cross, model: mdl_cross}
  - {name: S2ENet, model: s2enet}
  - {name: HSLiNet as released, model: hslinet}
  - {name: HSLiNet as in the paper, model: {hslinet: {variant: paper}}}
search: {compare: [name], trials: 1}
