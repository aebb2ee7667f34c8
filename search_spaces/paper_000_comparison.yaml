# Tables 4 to 6 of Liu et al., Atmosphere 16(5):541, 2025: AMamNet against eleven rivals, each with the same number of
# trials over its own space. At these sizes it needs GPUs; classifiers_laptop is the version for a few cores.
# Another of the paper's scenes: --set data.scene=pavia_university, or longkou.
name: paper-000-comparison
data: {scene: indian_pines}
# The paper's counts on Indian Pines and LongKou. Its very pixels: --set 'split={protocol: masks, train: hong}'
split: {protocol: per_class, train: 50, small_class: 15}
space:
  - model:
      svm: auto
      ablstm: auto
      spectralformer: auto
      hit: auto
      hyper_es2t: auto
      morphformer: auto
      smesc: auto
      dbctnet: auto
      hsimamba: auto
      amamnet: auto
  - reduce:
      pca: {n_bands: {low: 15, high: 40}}
    model:
      hybridsn: auto
      ssftt: auto
search: {compare: [model], trials: 20, repeats: 5}
