# The sweep that chose each automaton arm's learning rate: fewer steps, a seed of its own, and the validation split.
train: {extends: dfa.yaml, max_steps: 28, seed: 9, warm_start.seed: 0, dtype: bfloat16, keep_weights: false}
arms:
  accuracy: {rewards: accuracy}
  reply: {rewards: trace_validity, early_stop: true}
  step: {rewards: trace_validity, credit: step}
  sft: {method: sft, curriculum: fixed}
grid:
  learning_rate: {low: 7e-5, middle: 2e-4, high: 6e-4}
eval:
  engine: transformers
  batch_size: 48
  limit: 48
  benchmarks:
    - {task: dfa, name: dfa 12, length: 12, max_tokens: 76, states: 4, numbered: true, prompt: terse, reply: lines, split: validation}
    - {task: dfa, name: dfa 32, length: 32, max_tokens: 196, states: 4, numbered: true, prompt: terse, reply: lines, split: validation}
