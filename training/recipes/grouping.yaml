# The bundled grouping of bars into motifs.
task: grouping
encoders: folds  # in --data, from cross_validate.py --out
tunes: 800
unlabelled_songs: ["101", "340"]
penalties: {accompaniment: 0.03, tune: 1.0e-6, is_tune: 0.001, is_noise: 0.001}
cost_of_a_wrong_yes: {tune: 0.7, is_noise: 1.5}
steps: 10000
batch_size: 4096
learning_rate: 0.1
weight_decay: 0
precision: float32
validate_every: 10000
