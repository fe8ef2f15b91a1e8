# Ollama on this machine. Below 24 GB of GPU memory its usual context of 4,096 tokens is tight for four views, so:
#   OLLAMA_CONTEXT_LENGTH=16384 ollama serve
#   ollama pull qwen3-vl:8b-instruct
vlm:
  model: qwen3-vl:8b-instruct
  base_url: http://127.0.0.1:11434/v1
  api_key_env: null
  concurrency: 2  # it answers one request at a time, and the others' time runs while they queue
  timeout: 900
  input_price: 0
  output_price: 0
