# Nothing to tune: Indian Pines with 50 labels a class, the counts of the AMamNet paper.
name: auto
data: {scene: indian_pines}
split: {protocol: per_class, train: 50, small_class: 15}
space: auto
search: {time: 3m}
