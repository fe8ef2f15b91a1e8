# One GPU with 24 GB or more: Qwen2.5-VL 7B in this process.
vlm:
  model: Qwen/Qwen2.5-VL-7B-Instruct
  base_url: null
