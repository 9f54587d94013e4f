# The sweep that chose each interval arm's learning rate, as pilot-dfa.yaml did for automata.
train:
  extends: interval.yaml
  tasks:
    - {task: interval, sampler: deep, facts: ordered, proof: walk, prompt: terse, reply: lines, levels: [{hops: 3}, {hops: 4}]}
  curriculum: {kind: adaptive, window: 2}
  per_device_train_batch_size: 64
  gradient_accumulation_steps: 4
  max_completion_length: 160
  seed: 9
  keep_weights: false
arms:
  accuracy: {rewards: accuracy}
  step: {rewards: trace_validity, credit: step}
  corrected: {rewards: trace_validity, credit: step, corrections: all}
  sft: {method: sft, curriculum: fixed}
grid:
  learning_rate: {low: 7e-5, middle: 2e-4}
exclude:
  - {arms: corrected, learning_rate: low}
eval:
  engine: transformers
  dtype: bfloat16
  batch_size: 400
  limit: 200
  benchmarks:
    - {<<: &deep {task: interval, sampler: deep, facts: ordered, proof: walk, prompt: terse, reply: lines, split: validation},
       name: interval 3, hops: 3, max_tokens: 140}
    - {<<: *deep, name: interval 4, hops: 4, max_tokens: 180}
