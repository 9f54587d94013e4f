# The study of docs/study.md, which says how to fill data/. The pilots in configs/study chose the learning rates.
train: ../study/dfa.yaml
arms:
  dfa-accuracy: {rewards: accuracy, learning_rate: 6e-4}
  dfa-reply: {rewards: trace_validity, early_stop: true, learning_rate: 2e-4}
  dfa-step: {rewards: trace_validity, credit: step, learning_rate: 6e-4}
  dfa-sft: {method: sft, curriculum: fixed, learning_rate: 6e-4}
  dfa-corrected: {rewards: trace_validity, credit: step, corrections: all, learning_rate: 6e-4}  # The rate of dfa-step
  dfa-wrong: {rewards: one_minus_accuracy, learning_rate: 6e-4}  # That of dfa-accuracy
  dfa-random: {rewards: random_formatted, learning_rate: 6e-4}  # The same
  unnumbered-step: {extends: ../study/unnumbered.yaml, rewards: trace_validity, credit: step, learning_rate: 6e-4}
grid:
  seed: [0, 1, 2, 3, 4]
exclude:
  - {arms: [dfa-corrected, dfa-wrong, dfa-random, unnumbered-step], seed: [3, 4]}

contrasts:
  - [dfa-reply, dfa-accuracy]
  - [dfa-step, dfa-accuracy]
  - [dfa-step, dfa-reply]
  - [dfa-step, dfa-sft]
  - [dfa-corrected, dfa-step]
  - [dfa-accuracy, dfa-random]
  - [dfa-wrong, dfa-random]
primary: [dfa 4, dfa 64, transducer 4, news]
eval: {extends: ../study/columns.yaml, delean: {}}
