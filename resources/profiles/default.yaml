# The recipe that was made for the VLM: `taught` for the default model, and `structured` for any other.
# Every other profile is layered over this one.
views:
  set: oblique4
naming:
  turn: {prompt: "@../prompts/name.txt", max_tokens: 8}
  vocabulary: "@../words/vocabulary.txt"
dialogue:
  samples: 8
  temperature: 0.5
fusion:
  merge: {prompt: "@../prompts/merge.txt", max_tokens: 48}
review:
  critical_categories: [gun, handgun, pistol, revolver, rifle, shotgun, firearm, grenade, bomb]
