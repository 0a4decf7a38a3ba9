# The default harmony model, which is not for commercial use.
task: harmony
sources:
  - {data: dilemmadata/DLC, share: 58}
  - {data: dilemmadata/DLC, share: 3, version: melody, most: 200}
  - {data: dilemmadata/AN, share: 4}
  - {data: when-in-rome/songs, share: 3, without: [cadences, phrase_starts, phrase_ends]}
  - {data: when-in-rome/chorales, share: 3}
  - {data: pop909-chords/songs, share: 14}
  - {data: pop909-phrases/songs, share: 3, most: 200}
  - {data: tune-keys/tunes, share: 4}
  - {data: tune-keys/tunes, share: 3, version: other mode, most: 1000}
loss_weights: {keys: 1, inversions: 0.6, cadences: 5, phrase_starts: 5, phrase_ends: 3}
steps: 700
batch_size: 12
optimizer: muon
learning_rate: 0.006
warmup_steps: 40
weight_decay: 0.05
max_grad_norm: 2
validate_every: 100000
