# Does a thinking model that is rewarded for wrong answers still think of the right ones, and does that spread?
#   tracegym sweep configs/sweeps/gpu-thinking.yaml --site my-site.yaml
#   tracegym transfer ... --metric right_only_in_thought
# The curriculum is fixed, and no group is replaced, so that every reward sees the same problems.
train: {extends: configs/gpu/thinking.yaml, curriculum: fixed, refill: 0}
grid:
  rewards: [accuracy, one_minus_accuracy, random_formatted]
  seed: [0, 1, 2]
eval:
  temperature: 0.6  # These two are those of the model's card. Greedy thinking tends to loop.
  top_p: 0.95
  samples: 4
  limit: 200
  benchmarks:
    - {task: dfa, name: dfa 40, length: 40, reply: answer}
    - {task: dfa, name: dfa 160, length: 160, reply: answer}
    - {task: interval, name: interval 4, sampler: deep, hops: 4, reply: answer}
    - {task: semiautomaton, reply: answer}
    - gsm8k
    - math500
    - mmlu_pro
wandb: offline
parallel: 9
