# The paper's VLM, hosted. This sends your objects' views to OpenRouter, whose replies state their own cost.
vlm:
  model: qwen/qwen2.5-vl-72b-instruct
  base_url: https://openrouter.ai/api/v1
  api_key_env: OPENROUTER_API_KEY
  concurrency: 16
