# The open twin of the harmony model. It reads nothing that is for non-commercial use only.
task: harmony
sources:
  - {data: when-in-rome/songs, share: 14}
  - {data: when-in-rome/songs, share: 10, version: varied}
  - {data: when-in-rome/songs, share: 12, version: accompaniment}
  - {data: when-in-rome/songs, share: 3, version: melody}
  - {data: when-in-rome/chorales, share: 7}
  - {data: when-in-rome/chorales, share: 4, version: varied}
  - {data: pop909-chords/songs, share: 25}
  - {data: pop909-phrases/songs, share: 6, most: 200}
  - {data: tune-keys/tunes, share: 5}
  - {data: tune-keys/tunes, share: 3, modes: [minor, dorian, mixolydian], version: varied}
  - {data: tune-keys/tunes, share: 6, version: other mode}
  - {data: composed, share: 4, most: 400}
validate_on: [when-in-rome/songs, when-in-rome/chorales, pop909-chords/songs, tune-keys/tunes]
loss_weights: {inversions: 0.6, cadences: 5, phrase_starts: 5, phrase_ends: 3}
steps: 1300
batch_size: 12
optimizer: muon
learning_rate: 0.006
warmup_steps: 40
weight_decay: 0.1
max_grad_norm: 2
validate_every: 2000
