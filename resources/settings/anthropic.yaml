# This sends your objects' views to Anthropic. For costs and a budget, add vlm.input_price and vlm.output_price.
vlm:
  model: claude-haiku-4-5
  base_url: https://api.anthropic.com/v1
  api_key_env: ANTHROPIC_API_KEY
  concurrency: 8
