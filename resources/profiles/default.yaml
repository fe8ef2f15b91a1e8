# Settle what the object is, then describe it. Every other profile is layered over this one.
views:
  set: oblique4
naming:
  turn: {prompt: "@../prompts/name.txt", opening: "It is a", max_tokens: 8}
  vocabulary: "@../words/vocabulary.txt"
dialogue:
  turns:
    - {prompt: "@../prompts/describe.txt", opening: "{a_colored_name} with", max_tokens: 48}
  views: 2
  samples: 5
  temperature: 0.6
fusion:
  merge: {prompt: "@../prompts/merge.txt", max_tokens: 48}
review:
  critical_categories: [gun, handgun, pistol, revolver, rifle, shotgun, firearm, grenade, bomb, nude, naked]
