# The bundled model of the boundaries of phrases and sections.
task: form
# Each data set's share of a batch's pieces, the arrangements of each piece, the medleys of each of those,
# and the pieces of its train split that are kept to validate on.
corpora:
  pop909-phrases: {share: 5, arrangements: 1, medleys: 0.1, held_out: 120}
  beethoven-movements: {share: 1.3, arrangements: 3, medleys: 2}
  tune-strains: {share: 2.5, arrangements: 1, medleys: 0.3, held_out: 60}
  chorale-phrases: {share: 4, arrangements: 1, medleys: 0, held_out: 30}
noise: 0.8  # on each barline's features, in standard deviations
steps: 1000
batch_size: 14
optimizer: muon
learning_rate: 0.006
warmup_steps: 75
weight_decay: 0.3
max_grad_norm: 1
precision: float32
validate_every: 10000
