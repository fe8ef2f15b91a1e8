# This sends your objects' views to OpenAI. For costs and a budget, add vlm.input_price and vlm.output_price.
vlm:
  model: gpt-5.4-mini
  base_url: https://api.openai.com/v1
  api_key_env: OPENAI_API_KEY
  concurrency: 16
