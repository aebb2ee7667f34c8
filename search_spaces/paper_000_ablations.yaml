# Tables 7 to 9 of Liu et al., Atmosphere 16(5):541, 2025: AMamNet with one part changed, on the paper's recipe.
# The paper runs them on Pavia University: --set data.scene=pavia_university
name: paper-000-ablations
data: {scene: indian_pines}
split: {protocol: per_class, train: 50, small_class: 15}
space:
  - {name: whole, model: amamnet}
  - {name: no attention branch, model: {amamnet: {attention: false}}}
  - {name: no Mamba branch, model: {amamnet: {mamba: false}}}
  - {name: no fusion module, model: {amamnet: {fusion: false}}}
  - {name: no stem, model: {amamnet: {stem: none}}}
  - {name: 2D stem, model: {amamnet: {stem: 2d}}}
  - {name: separable stem, model: {amamnet: {stem: separable}}}
  - {name: 2 blocks, model: {amamnet: {depth: 2}}}
  - {name: 3 blocks, model: {amamnet: {depth: 3}}}
search: {compare: [name], trials: 1, repeats: 5}
