# The sweep that chooses each interval arm's learning rate, as pilot-dfa.yaml does for automata.
train: {extends: interval.yaml, max_steps: 32, seed: 9, keep_weights: false}
arms:
  accuracy: {rewards: accuracy}
  step: {rewards: trace_validity, credit: step}
  corrected: {rewards: trace_validity, credit: step, corrections: all}
grid:
  learning_rate: {low: 7e-5, middle: 2e-4}
eval:
  engine: transformers
  dtype: float32
  batch_size: 50
  limit: 100
  benchmarks:
    - {task: interval, name: interval 4, sampler: deep, hops: 4, facts: ordered, proof: walk, prompt: terse, reply: lines,
       max_tokens: 160, split: validation}
