# The default harmony model, which is not for commercial use: the open twin, trained on with dilemmadata.
task: harmony
start_from: harmony-open
sources:
  - {data: dilemmadata/DLC, share: 36}
  - {data: dilemmadata/DLC, share: 26, version: varied}
  - {data: dilemmadata/DLC, share: 2, version: melody, most: 200}
  - {data: dilemmadata/AN, share: 3, version: varied}
  - {data: when-in-rome/songs, share: 2, without: [cadences, phrase_starts, phrase_ends]}
  - {data: when-in-rome/chorales, share: 2.5}
  - {data: pop909-chords/songs, share: 17}
  - {data: pop909-chords/songs, share: 1, version: melody, most: 200}
  - {data: pop909-phrases/songs, share: 2.5, most: 200}
  - {data: tune-keys/tunes, share: 3, unfinished: 0.1}
  - {data: tune-keys/tunes, share: 1.5, modes: [minor, dorian, mixolydian]}
  - {data: tune-keys/tunes, share: 2, modes: [dorian, mixolydian], version: varied}
  - {data: tune-keys/tunes, share: 3, version: other mode, unfinished: 0.25}
  - {data: composed, share: 1.5, most: 400}
validate_on: [dilemmadata/DLC, when-in-rome/chorales, pop909-chords/songs, tune-keys/tunes]
loss_weights: {keys: 0.8, inversions: 0.6, cadences: 5, phrase_starts: 4, phrase_ends: 2}
steps: 6600
batch_size: 12
optimizer: muon
learning_rate: 0.005
warmup_steps: 40
weight_decay: 0.1
max_grad_norm: 2
validate_every: 2000
phrase_weight: 1
