# Baseline: the paper's dialogue, held once about the front view.
views:
  set: front
naming:
  enabled: false
dialogue:
  turns:
    - {prompt: "@../prompts/paper_identify.txt", max_tokens: 64}
    - {prompt: "@../prompts/paper_attributes.txt", max_tokens: 64}
    - {prompt: "@../prompts/paper_combine.txt", max_tokens: 64}
  views: null
  samples: 1
  temperature: 0
scoring: {alpha: 0.2, logit_scale: false, verify: false}
selection: {strategy: max_score}
fusion: {method: front_back, priority: 1.2}
