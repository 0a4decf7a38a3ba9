# What `motivic train` does. The first section is a recipe, and the others list what differs from it.
# Of steps and epochs the shorter holds, so a few songs are not learnt by heart.
pretraining:
  model: {}
  data: songs
  every_beat: true
  min_notes: 2
  positives: nearby
  bars_apart: 2
  augment: true
  vary_dynamics: true
  loss: contrastive
  temperature: 0.07
  steps: 2000
  epochs: 8
  batch_size: 256
  learning_rate: 5.0e-3
  warmup_steps: 100
  weight_decay: 0.05
  validate_every: 250

# In place of pretraining, with --model.
continuing:
  learning_rate: 2.0e-4
  epochs: 4

# Afterwards, where there are labels.
fine_tuning:
  positives: labels
  learning_rate: 2.0e-4
  steps: 500
  epochs: 4
  warmup_steps: 25
