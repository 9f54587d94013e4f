# The study of docs/study.md, which says how to fill data/. The pilots in configs/study chose the learning rates.
train: ../study/dfa.yaml
arms:
  dfa-accuracy: {rewards: accuracy, learning_rate: 5e-5}
  dfa-reply: {rewards: trace_validity, learning_rate: 1.5e-4}
  dfa-step: {rewards: trace_validity, credit: step, learning_rate: 1.5e-4}
  dfa-sft: {method: sft, learning_rate: 4.5e-4}
  dfa-random: {rewards: random_formatted, learning_rate: 1.5e-4}  # At the rate of dfa-reply.
  dfa-wrong: {rewards: one_minus_accuracy, learning_rate: 5e-5}  # At that of dfa-accuracy.
  dfa-adaptive: {rewards: trace_validity, credit: step, curriculum: adaptive, learning_rate: 1.5e-4}  # Of dfa-step.

  360m-accuracy:
    model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
    rewards: accuracy
    learning_rate: 5e-5
  360m-step:
    model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
    rewards: trace_validity
    credit: step
    learning_rate: 1.5e-4

  interval-accuracy: {extends: ../study/interval.yaml, rewards: accuracy, learning_rate: 5e-5}
  interval-reply: {extends: ../study/interval.yaml, rewards: trace_validity, learning_rate: 5e-5}
  interval-step: {extends: ../study/interval.yaml, rewards: trace_validity, credit: step, learning_rate: 5e-5}
grid:
  seed: [0, 1, 2]
exclude:
  - arms: [dfa-wrong, dfa-adaptive, 360m-accuracy, 360m-step, interval-accuracy, interval-reply, interval-step]
    seed: [1, 2]
eval: {extends: ../study/columns.yaml, delean: {}}
