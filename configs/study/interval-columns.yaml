# What the study's interval runs are asked. `shuffled 3` states its facts in any order, as no training problem does.
engine: transformers
dtype: float32
batch_size: 250
limit: 100
benchmarks:
  - {<<: &deep {task: interval, sampler: deep, proof: walk, prompt: terse, reply: lines},
     name: interval 3, hops: 3, facts: ordered, max_tokens: 140}
  - {<<: *deep, name: interval 4, hops: 4, facts: ordered, max_tokens: 180, limit: 200}
  - {<<: *deep, name: interval 5, hops: 5, facts: ordered, max_tokens: 220}
  - {<<: *deep, name: shuffled 3, hops: 3, max_tokens: 140}
  - {benchmark: bbh, name: BBH time, path: data/bbh, groups: [date_understanding, temporal_sequences],
     by_group: false, scoring: likelihood, limit: 80}
