# Tri-MARF to the letter: six views, three turns, five samples, UCB1, front and back first.
views:
  set: axis6
naming:
  enabled: false
dialogue:
  turns:
    - {prompt: "@../prompts/paper_identify.txt", max_tokens: 64}
    - {prompt: "@../prompts/paper_attributes.txt", max_tokens: 64}
    - {prompt: "@../prompts/paper_combine.txt", max_tokens: 64}
  views: null
  samples: 5
  temperature: 0.7
scoring: {alpha: 0.2, logit_scale: false, verify: false}
selection: {strategy: ucb1, exploration: 0.5, prior: 0.1, learning_rate: 0.1}
fusion: {method: front_back, priority: 1.2}
