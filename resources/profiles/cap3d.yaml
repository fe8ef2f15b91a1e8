# Baseline: five captions of each of eight views; the encoder picks one a view, and the VLM merges them.
views:
  set: oblique8
naming:
  enabled: false
dialogue:
  turns:
    - {prompt: "@../prompts/caption.txt", max_tokens: 32}
  views: null
  samples: 5
  temperature: 0.7
scoring: {alpha: 1, verify: false}
selection: {strategy: max_score}
fusion: {method: merge}
