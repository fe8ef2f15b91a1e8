# This sends your objects' views to Google. For costs and a budget, add vlm.input_price and vlm.output_price.
vlm:
  model: gemini-3.5-flash-lite
  base_url: https://generativelanguage.googleapis.com/v1beta/openai
  api_key_env: GEMINI_API_KEY
  concurrency: 8
